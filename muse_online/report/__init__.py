"""Images, HTML reports, exports and summaries."""
