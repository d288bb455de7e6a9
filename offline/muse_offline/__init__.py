"""MUSE's offline tools: simulate, train, export, calibrate and evaluate."""
