"""Building a system, and deciding with it."""
