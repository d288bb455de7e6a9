"""Supernova waveforms, phenomenological and from numerical simulations."""
