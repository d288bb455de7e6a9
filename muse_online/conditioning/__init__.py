"""Turn strain into whitened STFT columns: decimation, running PSD, whitening and STFT. No I/O."""
