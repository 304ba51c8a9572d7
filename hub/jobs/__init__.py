"""Queueing, claiming and running jobs. The rows are the truth; a broker's message is only a nudge."""
