from hub.actions import upkeep
from workers.loop import until_stopped


def run() -> None:
    until_stopped(upkeep.tick, pause=0.5)
