"""Serving a cache's export through NFS-Ganesha, and reaching any export as a client."""
