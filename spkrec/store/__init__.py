"""Our own files: HDF5 archives with their stamps, shards and checkpoints, and the one safe way to write a file."""
