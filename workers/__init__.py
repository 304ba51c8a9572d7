"""The processes: web server, workers, scheduler, NFS server, and the supervisor behind `up`."""
