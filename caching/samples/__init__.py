"""Samples: the files and table rows that belong together, and the splits and subsets that keep them so."""
