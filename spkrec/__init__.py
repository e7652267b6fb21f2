"""Speaker recognition in the Kaldi recipe style: i-vectors, PLDA and domain adaptation."""

__version__ = "0.1.0"
