"""The formats of other programs: audio, lists, manifests, and the files of Kaldi and NumPy."""
