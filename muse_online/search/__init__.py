"""Turn conditioned strain into scores, candidates, triggers and time-slide backgrounds. No I/O."""
