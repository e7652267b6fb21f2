"""What each command does, as a function that Python users can call too."""
