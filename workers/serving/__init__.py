"""The inside of a web process. An event loop talks to the clients, and threads run Django on whole requests."""
