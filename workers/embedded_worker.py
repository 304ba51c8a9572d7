from collections.abc import Sequence

from hub.actions.steps import STEPS
from hub.jobs.running import serve_next
from workers import memory
from workers.loop import until_stopped


def work(queues: Sequence[str] | None) -> None:
    """With no broker to nudge it, it looks for slices itself."""

    def turn() -> bool:
        if not (worked := serve_next(STEPS, queues, queues)):
            memory.give_back()
        return worked

    until_stopped(turn, pause=0.08)
