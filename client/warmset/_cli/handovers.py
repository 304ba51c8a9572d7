"""What the `user` commands that take rights away share, and the commands for the orphans that they can leave."""

from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import Any

import click

from warmset._cli.output import Result, listing, print_message, prints_result, table
from warmset._http import Hub

_orphan_id = click.argument("orphan_id", metavar="ID", type=click.IntRange(1))


def handover_options(command: Callable[..., Any]) -> Callable[..., Any]:
    command = click.option("--dry-run", is_flag=True, help="List what depends on them, and change nothing.")(command)
    hand_to = "Give this user the pins, rules, follows, service tokens and ownerships that would break."
    return click.option("--hand-to", metavar="USER", help=hand_to)(command)


def report(reply: dict[str, Any], hand_to: str | None, dry_run: bool) -> list[str]:
    """Print a reply's warnings, and return the lines of its table of dependents."""
    for warning in reply["warnings"]:
        print_message(f"Warning: {warning}")
    return list(_lines(reply["dependents"], hand_to, dry_run))


def _lines(dependents: list[dict[str, Any]], hand_to: str | None, dry_run: bool) -> Iterator[str]:
    rows = [
        (row["kind"], row["name"], f"It goes to {hand_to}." if row["handed_over"] else row["effect"])
        for row in dependents
    ]
    yield from table(("KIND", "NAME", "WHAT HAPPENS"), rows)
    if not dry_run:
        if any(row["orphaned"] for row in dependents):
            yield "To take over or dismiss what is left, see: warmset user orphans"
    elif not dependents:
        yield "Nothing depends on those rights."
    elif not hand_to and any(row["movable"] for row in dependents):
        yield "To hand over what can be, add --hand-to USER."


@click.command("orphans")
@prints_result
def list_orphans() -> Result:
    """List what broke when people lost their rights.

    \b
    Example:
      warmset user orphans
    """
    columns: dict[str, Callable[[Any], Any]] = {
        key.upper(): itemgetter(key) for key in ("id", "kind", "name", "detail")
    }
    return listing(Hub().rows("orphans/"), columns, "No orphans.")


@click.command("take-over")
@_orphan_id
@prints_result
def take_over(orphan_id: int) -> Result:
    """Make an orphan work again, in your name.

    \b
    Example:
      warmset user take-over 12
    """
    orphan = Hub().post(f"orphans/{orphan_id}/take-over/")
    return Result(orphan, [f"You have taken over {orphan['name']}."])


@click.command("dismiss")
@_orphan_id
@prints_result
def dismiss(orphan_id: int) -> Result:
    """Dismiss an orphan.

    This removes a stopped rule or follow. For any other kind, it removes only the notice.

    \b
    Example:
      warmset user dismiss 12
    """
    orphan = Hub().send("DELETE", f"orphans/{orphan_id}/")
    return Result(orphan, [f"Dismissed {orphan['name']}."])


ORPHAN_COMMANDS = [list_orphans, take_over, dismiss]
