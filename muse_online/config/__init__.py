"""Search and daemon settings, and the factory that opens what they name."""
