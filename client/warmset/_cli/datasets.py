"""Commands that list and change datasets and their versions."""

from collections.abc import Callable, Iterator
from typing import Any, TextIO

import click

from warmset import _text
from warmset._cli import complete
from warmset._cli.output import CommandClient, Result, listing, local_time, prints_result
from warmset._errors import client_error
from warmset.results import Diff, NewVersion, TableDiff

_SHOWN_ROWS = 20


def naming_options(command: Callable[..., Any]) -> Callable[..., Any]:
    tag = click.option("--tag", "tags", multiple=True, help="A movable name for the version. Can be repeated.")
    return tag(click.option("-m", "--message", help="A note on what is new in the version.")(command))


def version_options(command: Callable[..., Any]) -> Callable[..., Any]:
    skip = click.option(
        "--skip-invalid", is_flag=True, help="Skip paths that cannot be stored as files, instead of failing."
    )
    return naming_options(skip(command))


column_option = click.option(
    "--column",
    "columns",
    metavar="NAME",
    multiple=True,
    help="The list's column of paths, by heading or number. FOLDER/FILE joins two. [default: the one that names files]",
)


@click.command()
@click.argument("team", required=False, shell_complete=complete.teams)
@prints_result
def ls(team: str | None) -> Result:
    """List the datasets that you can read, or one team's.

    \b
    Examples:
      warmset ls
      warmset ls vision
    """
    columns = {
        "DATASET": lambda row: row.name,
        "LATEST": lambda row: (row.latest or "").partition("@")[2],
        "FILES": lambda row: f"{row.files or 0:,}",
        "SIZE": lambda row: _text.size(row.bytes or 0),
        "UPDATED": lambda row: local_time(row.updated_at),
    }
    if team := team and team.removesuffix("/"):
        if "/" in team:
            raise click.UsageError(f"{team} is not a team. For a dataset, use `warmset versions` or `warmset files`.")
        if_empty = f"You can read no dataset of a team named {team}. See yours with `warmset ls`."
        return listing(CommandClient().ls(team), columns, if_empty)
    return listing(CommandClient().ls(), columns, "No datasets. Make one with `warmset import` or `warmset push`.")


@click.command()
@click.argument("dataset", shell_complete=complete.datasets)
@prints_result
def versions(dataset: str) -> Result:
    """List a dataset's versions, newest first.

    \b
    Example:
      warmset versions vision/pets
    """
    columns = {
        "VERSION": lambda row: row.ref,
        "TAGS": lambda row: ",".join(name + "(protected)" * (name in row.protected_tags) for name in row.tags),
        "FILES": lambda row: f"{row.files:,}",
        "SIZE": lambda row: _text.size(row.bytes),
        "CREATED": lambda row: local_time(row.created_at),
        "BY": lambda row: row.created_by,
        "MESSAGE": lambda row: row.message.partition("\n")[0],
    }
    return listing(CommandClient().versions(dataset), columns, "No versions.")


@click.command()
@click.argument("ref", shell_complete=complete.refs)
@click.option("--prefix", help="Only list paths that start with this.")
@click.option("-l", "--long", is_flag=True, help="Show each file's size in bytes too.")
@prints_result
def files(ref: str, prefix: str | None, long: bool) -> Result:
    """List a version's files.

    \b
    Example:
      warmset files vision/pets@v3 --prefix train/ --long
    """
    rows = CommandClient().files(ref, prefix=prefix)
    return Result(rows, (f"{row.size:>13}  {row.path}" if long else row.path for row in rows))


@click.command()
@click.argument("old", metavar="REF", shell_complete=complete.refs)
@click.argument("new", metavar="REF", shell_complete=complete.refs)
@click.option("--all", "everything", is_flag=True, help="List every change, not only the first 1,000.")
@click.option("--key", metavar="COLUMN", help="The column that identifies a row of a table. [default: detected]")
@click.option("--no-rows", is_flag=True, help="Do not compare the rows of changed tables.")
@prints_result
def diff(old: str, new: str, everything: bool, key: str | None, no_rows: bool) -> Result:
    """Show which files and table rows differ between two versions.

    \b
    Example:
      warmset diff vision/pets@v2 vision/pets@v3
    """
    found = CommandClient().diff(old, new, limit=None if everything else 1000, rows=not no_rows, key=key)
    return Result(found, _diff_lines(found))


@click.command()
@click.argument("ref", shell_complete=complete.refs)
@click.argument("tag")
@click.option("--protect/--unprotect", "protected", default=None, help="Let only the team's owners move or remove it.")
@prints_result
def tag(ref: str, tag: str, protected: bool | None) -> Result:
    """Give a version a tag, or move the tag to it.

    \b
    Example:
      warmset tag vision/pets@v3 gold
    """
    version = CommandClient().tag(ref, tag, protected=protected)
    return Result(version, [f"{tag} now names {version.ref}." + " It is protected." * (tag in version.protected_tags)])


@click.command()
@click.argument("ref", shell_complete=complete.refs)
@click.option("--dataset", "whole", is_flag=True, help="Delete every version of the dataset REF.")
@click.option("--dry-run", is_flag=True, help="Only list what depends on it.")
@prints_result
def delete(ref: str, whole: bool, dry_run: bool) -> Result:
    """Delete a version or a dataset, and its cached copies.

    The data in its source is not touched. For a while, `warmset undelete` brings it back.

    \b
    Examples:
      warmset delete vision/pets@v3
      warmset delete vision/pets --dataset
    """
    if dry_run:
        dependents = CommandClient().delete(ref, dataset=whole, dry_run=True)
        return Result({"deleted": [], "dependents": dependents}, dependents or [f"Nothing depends on {ref}."])
    deleted = CommandClient().delete(ref, dataset=whole)
    return Result({"deleted": deleted}, [f"Deleted {name}." for name in deleted])


@click.command()
@click.argument("dataset", shell_complete=complete.datasets)
@click.option("--set", "file", type=click.File(encoding="utf-8-sig"), help="Replace the card with this Markdown file.")
@click.option("--clear", is_flag=True, help="Erase the card.")
@prints_result
def card(dataset: str, file: TextIO | None, clear: bool) -> Result:
    """Print or replace a dataset's card.

    The card is a Markdown page that describes the dataset.

    \b
    Examples:
      warmset card vision/pets
      warmset card vision/pets --set README.md
    """
    if file and clear:
        raise click.UsageError("Give either --set or --clear.")
    if clear:
        erased = CommandClient().card(dataset, text="")
        return Result(erased, [f"Erased the card of {dataset}."])
    if not file:
        found = CommandClient().card(dataset)
        return Result(found, found.text.expandtabs(4).splitlines())
    try:
        text = file.read()
    except UnicodeDecodeError:
        raise client_error(f"{file.name} is not UTF-8. Save it as that, and try again.", "invalid_card") from None
    if not text.strip():
        raise client_error(f"{file.name} is empty, so the card is unchanged. To erase it, use --clear.", "invalid_card")
    saved = CommandClient().card(dataset, text=text)
    return Result(saved, [f"Saved the card of {dataset}."])


def new_version_result(made: NewVersion, more_facts: str = "") -> Result:
    facts = f"{_text.count(made.files, 'file')}, {_text.size(made.bytes)}{more_facts}"
    return Result(made, [f"{made.ref}: {facts}" + ("" if made.created else " (unchanged, so no new version)")])


def _diff_lines(found: Diff) -> Iterator[str]:
    signs = {"added": "+", "removed": "-", "changed": "~"}
    tables = {table.path: table for table in found.tables}
    for change in found.changes:
        yield f"{signs[change.kind]} {change.path}"
        yield from (f"    {line}" for line in (_row_lines(tables[change.path]) if change.path in tables else ()))
    if len(found.changes) < found.added + found.removed + found.changed:
        yield "... and more; --all lists them."
    totals = f"{found.old} to {found.new}: {found.added:,} added, {found.removed:,} removed, {found.changed:,} changed"
    if not found.not_compared:
        yield totals
        return
    yield from (f"? {path}" for path in found.not_compared_paths)
    yield f"{totals}, {found.not_compared:,} not compared"
    commands = " && ".join(f"warmset warm {ref} --wait" for ref in found.unhashed)
    yield f"Those have equal sizes, and no hashes yet. To record the hashes, run: {commands}"


def _row_lines(table: TableDiff) -> Iterator[str]:
    if table.problem:
        yield f"Its rows were not compared. {table.problem.splitlines()[0]}"
        return
    matched = f", {table.changed:,} changed, by {table.key or 'the first column'}" if table.key is not None else ""
    yield f"Rows: {table.added:,} added, {table.removed:,} removed{matched}"
    yield from (f"+ column {name}" for name in table.added_columns)
    yield from (f"- column {name}" for name in table.removed_columns)
    for row in table.rows[:_SHOWN_ROWS]:
        if row.old is not None and row.new is not None:
            cells = zip(table.columns, row.old, row.new, strict=True)
            name = dict(zip(table.columns, row.new, strict=True)).get(table.key or "", "")
            yield f"~ {name}: " + ", ".join(f"{column} {old!r} -> {new!r}" for column, old, new in cells if old != new)
        else:
            yield f"{'+' if row.old is None else '-'} {', '.join(row.old or row.new or ())}"
    if (more := table.added + table.removed + table.changed - _SHOWN_ROWS) > 0:
        yield f"... and {more:,} more. --json has the first 100."


COMMANDS = [ls, versions, files, diff, tag, card, delete]
