"""Who is who among many vectors: copies, the adapted space, clustering and the audit of labels."""
