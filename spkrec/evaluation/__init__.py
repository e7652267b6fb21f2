"""From scores to decisions: metrics, intervals, calibration, plots and the report."""
