"""Pages, by subject. Each action has an address of its own, which htmx shows as a dialog."""
