"""From any audio to vectors: one interface for both kinds of extractor, and the pass over a data set."""
