"""Real servers for tests and benchmarks. Each is private, on loopback, and stopped by whoever started it."""
