"""The HTTP thread. It reads only the daemon's snapshot and the store."""
