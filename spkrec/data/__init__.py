"""What the work is about, as types: data directories, labels, trials and vectors."""
