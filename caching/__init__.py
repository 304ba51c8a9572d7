"""The data path: manifests, sources, the store, a cache on disk, and NFS. Private to the server."""
