"""Thresholds and false-alarm rate tables, measured on noise."""
