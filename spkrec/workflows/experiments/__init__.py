"""Measuring, calibrating and plotting."""
