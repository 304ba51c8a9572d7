"""Commands that mend mistakes in a dataset."""

import click

from warmset._cli import complete
from warmset._cli.output import CommandClient, Result, print_message, prints_result


@click.command()
@click.argument("ref", metavar="DATASET@TAG", shell_complete=complete.refs)
@prints_result
def untag(ref: str) -> Result:
    """Remove a tag. Its version stays.

    \b
    Example:
      warmset untag vision/pets@gold
    """
    version = CommandClient().untag(ref)
    for warning in version.warnings or ():
        print_message(f"Warning: {warning}")
    return Result(version, [f"Removed the tag {ref.strip().partition('@')[2]} from {version.ref}."])


@click.command()
@click.argument("ref", shell_complete=complete.refs)
@click.option("-m", "--message", help="A note on why.")
@prints_result
def revert(ref: str, message: str | None) -> Result:
    """Make an earlier version's files the latest again.

    This adds a version, and copies nothing. No version is deleted, and no tag moves.

    \b
    Example:
      warmset revert vision/pets@v2 -m "v3 had the wrong labels"
    """
    made = CommandClient().revert(ref, message=message)
    unchanged = f"{made.ref} is the latest version, and has those files already."
    return Result(made, [f"{made.ref} has the files of {ref}, and is the latest." if made.created else unchanged])


@click.command()
@click.argument("ref")
@prints_result
def undelete(ref: str) -> Result:
    """Bring back a deleted version or dataset.

    This works for as long as the hub's store keeps deleted files. A dataset's name alone brings back all that its last
    deletion took.

    \b
    Examples:
      warmset undelete vision/pets@v3
      warmset undelete vision/pets
    """
    restored = CommandClient().undelete(ref)
    return Result(restored, [f"Restored {version.ref}." for version in restored])


@click.command()
@click.argument("old", shell_complete=complete.datasets)
@click.argument("new")
@prints_result
def rename(old: str, new: str) -> Result:
    """Rename a dataset within its team.

    The old name keeps working. The dataset's folder on each cache gets the new name, so this is refused while a run
    leases it.

    \b
    Example:
      warmset rename vision/pets vision/oxford-pets
    """
    renamed = CommandClient().rename(old, new)
    also = f" It also answers to {', '.join(renamed.former_names)}." if renamed.former_names else ""
    return Result(renamed, [f"The dataset is named {renamed.dataset}.{also}"])


COMMANDS = [untag, revert, undelete, rename]
