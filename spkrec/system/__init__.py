"""A finished system: how it scores, how it is built, and its gallery of people."""
