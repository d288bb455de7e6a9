"""Simulated detector strain: Gaussian noise, noise artifacts and injections."""
