"""Data directories, trial lists and labels."""
