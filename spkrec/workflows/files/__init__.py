"""Describing and converting files."""
