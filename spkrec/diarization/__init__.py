"""Who spoke when: windows of speech, their speakers, and the turns that follow from them."""
