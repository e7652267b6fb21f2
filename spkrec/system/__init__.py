"""A finished system and its gallery: the objects that users hold, and their files."""
