"""Incoming neutrino notices and outgoing webhooks."""
