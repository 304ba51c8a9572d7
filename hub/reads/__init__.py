"""What is neither a queryset nor a change: files and their previews, diffs, plans and figures."""
