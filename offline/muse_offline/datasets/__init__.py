"""Training datasets: whitened noise, signals and glitches."""
