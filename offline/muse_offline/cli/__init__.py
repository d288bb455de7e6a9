"""The offline commands. Each imports its heavy libraries only when run."""
