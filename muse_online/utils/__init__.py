"""General-purpose helpers with no domain knowledge."""
