"""Searches of archived strain, without a daemon."""
