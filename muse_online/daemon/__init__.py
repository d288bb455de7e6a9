"""The daemon's main thread: scheduling, searching and publishing."""
