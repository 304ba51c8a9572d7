"""Pages and their htmx fragments, by subject. One URL serves a page and its fragment."""
