from pathlib import Path

from hub.actions import upkeep
from workers.loop import until_stopped


def run(alive_file: Path | None) -> None:
    def turn() -> None:
        if alive_file:  # First, since a restart does not bring the database back.
            alive_file.touch()
        upkeep.tick()

    until_stopped(turn, pause=0.5)
