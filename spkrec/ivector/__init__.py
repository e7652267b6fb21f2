"""From features to i-vectors: the UBM, Baum-Welch statistics and total variability."""
