"""Live strain sources, and the buffer that orders their data."""
