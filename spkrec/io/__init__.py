"""Everything that touches a file: archives, audio, lists and Kaldi's formats."""
