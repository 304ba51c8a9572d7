"""The `push` command."""

from collections.abc import Iterator
from typing import Any

import click

from warmset import _text
from warmset._cli import complete
from warmset._cli.datasets import column_option, new_version_result, version_options
from warmset._cli.output import CommandClient, Result, print_message, prints_result
from warmset.results import PushPlan


@click.command()
@click.argument("dataset", shell_complete=complete.datasets)
@click.argument("folder", type=click.Path(readable=False))
@version_options
@click.option(
    "--base",
    metavar="REF",
    help="Start from this version. FOLDER holds only what is added or changed.",
    shell_complete=complete.refs,
)
@click.option("--if-latest", is_flag=True, help="With --base: refuse, and not only warn, if there is a later version.")
@click.option(
    "--remove-from",
    metavar="FILE",
    multiple=True,
    help="With --base: a list of files or folders to remove, one a line or as a CSV.",
    shell_complete=complete.paths,
)
@column_option
@click.option(
    "--exclude", metavar="GLOB", multiple=True, help="Leave out paths that match, as FOLDER/.warmsetignore does."
)
@click.option("--follow-links", is_flag=True, help="Also take the files that links point to outside FOLDER.")
@click.option("--force", is_flag=True, help="In a working copy: replace the files that others have changed meanwhile.")
@click.option("--resend", is_flag=True, help="In a working copy: also send the files of a version that was deleted.")
@click.option("--dry-run", is_flag=True, help="List what would be pushed, and upload nothing.")
@prints_result
def push(dataset: str, folder: str, dry_run: bool, **options: Any) -> Result:
    """Upload a local folder as a new version.

    Only content that the hub lacks is sent, so to resume an interrupted push, run it again. If `warmset get` made the
    folder, only your changes are sent, and they are applied to the latest version.

    \b
    Examples:
      warmset push vision/pets ./pets --tag gold -m "Relabelled"
      warmset push vision/pets ./pets --exclude '*.tmp' --dry-run
      warmset push vision/pets ./fixes --base vision/pets@v3
    """
    if options["remove_from"] and not options["base"]:
        raise click.UsageError("--remove-from needs --base.")
    if options["columns"] and not options["remove_from"]:
        raise click.UsageError("--column goes with --remove-from.")
    if dry_run:
        return _dry_run_result(CommandClient().push(dataset, folder, dry_run=True, **options))
    try:
        made = CommandClient().push(dataset, folder, **options)
    except KeyboardInterrupt:
        print_message("Interrupted. Run the same command again to resume.")
        raise
    if made.excluded:
        print_message(f"Excluded {_text.count(made.excluded, 'path')}. --dry-run lists them.")
    return new_version_result(made, f", sent {_text.size(made.sent_bytes)}")


def _dry_run_result(plan: PushPlan) -> Result:
    from warmset._upload.listing import Names

    def lines() -> Iterator[str]:
        yield from plan.paths
        yield from (f"- {path}" for path in plan.removed)
        facts = f"{_text.count(plan.files, 'file')}, {_text.size(plan.bytes)}"
        deletes = f", and delete {_text.count(len(plan.removed), 'path')}" if plan.removed else ""
        yield f"Would push {facts}, to {plan.dataset}{deletes}. Nothing was uploaded."

    for verb, count, named in (
        ("exclude", plan.excluded, plan.excluded_paths),
        ("skip", plan.skipped, plan.skipped_paths),
    ):
        if count:
            print_message(f"Would {verb} {_text.count(count, 'path')}:\n{Names(count=count, named=named).lines()}")
    return Result(plan, lines())


COMMANDS = [push]
