"""The REST API, by subject. Views parse, call an action or a read, and serialise."""
