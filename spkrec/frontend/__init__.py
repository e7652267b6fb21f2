"""From samples to features: MFCCs, voice activity, deltas and normalisation."""
