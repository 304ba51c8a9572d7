"""Filling one version into one cache: plan it, transfer its slices, publish the tree."""
