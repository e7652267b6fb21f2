"""From audio to vectors, with a pretrained network or with i-vectors."""
