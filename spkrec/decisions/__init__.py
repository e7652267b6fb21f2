"""How a system scores and decides: fusion, calibration by quality, thresholds, and their training."""
