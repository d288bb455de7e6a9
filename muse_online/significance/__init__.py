"""False-alarm rates and p-values from measured backgrounds. No I/O."""
