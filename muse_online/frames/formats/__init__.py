"""One module for each frame file format."""
