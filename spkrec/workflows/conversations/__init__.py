"""Who speaks in recordings, across them, and in their transcripts."""
