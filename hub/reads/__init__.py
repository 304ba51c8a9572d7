"""What is neither a queryset nor a change: pages of files, and diffs."""
