"""Measure detection efficiency and sensitive distance, using the search's own pipeline."""
