"""Domain types that all packages share: GPS time, segments, strain, detectors and triggers."""
