"""Time constants and search defaults. This module imports nothing, so that `--help` can use it."""

SECONDS_PER_DAY = 86400
ONE_PER_DAY_HZ = 1 / SECONDS_PER_DAY
DEFAULT_SLIDE_COUNT = 100
MAX_SLIDE_COUNT = 10_000
