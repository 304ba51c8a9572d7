from dataclasses import dataclass


@dataclass
class Progress:
    """Counted by the thread that works, and read by the one that reports."""

    files: int = 0
    bytes: int = 0
    fetched: int = 0  # The part of `bytes` that a source had to send.
    saved: int = 0  # How many files and ranges were fetched that a later attempt will find on the disk.
