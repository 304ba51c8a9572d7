import os
from collections.abc import Callable, Iterator
from typing import Any, TextIO

import click

from warmset import _text
from warmset._cli.output import Result, listing, reported, say, when
from warmset._errors import WarmsetError
from warmset._http import Hub
from warmset._progress import Meter


def naming_options(command: Callable[..., Any]) -> Callable[..., Any]:
    tag = click.option("--tag", "tags", multiple=True, help="A movable name for the version. Can be repeated.")
    return tag(click.option("-m", "--message", help="What is new in it.")(command))


def version_options(command: Callable[..., Any]) -> Callable[..., Any]:
    skip = click.option("--skip-invalid", is_flag=True, help="Leave out what cannot be a file, instead of failing.")
    return naming_options(skip(command))


@click.command()
@click.argument("dataset")
@click.argument("folder", type=click.Path(readable=False))
@version_options
@click.option("--base", metavar="REF", help="Start from this version. FOLDER holds only what is added or changed.")
@click.option("--remove-from", metavar="FILE", help="With --base: files or folders to drop, one a line, or a CSV.")
@reported
def push(folder: str, remove_from: str | None, **request: Any) -> Result:
    """Upload a folder as a version. Only new content is sent, so after a break, run it again."""
    from warmset import _path_list, _push

    if remove_from and not request["base"]:
        raise click.UsageError("--remove-from needs --base.")
    os.scandir(folder).close()
    remove = _path_list.read_path_list(remove_from) if remove_from else []
    if remove_from and not remove:
        say(f"Warning: {remove_from} lists no paths, so nothing is removed.")
    with Meter() as meter:
        return new_version(_push.push(Hub(), folder, remove, meter, **request))


@click.command()
@reported
def ls() -> Result:
    """List your datasets."""
    columns = {
        "DATASET": lambda row: row["name"],
        "LATEST": lambda row: (row["latest"] or "").partition("@")[2],
        "FILES": lambda row: f"{row['files'] or 0:,}",
        "SIZE": lambda row: _text.size(row["bytes"] or 0),
        "UPDATED": lambda row: when(row["updated_at"]),
    }
    return listing(Hub().rows("datasets/"), columns, "No datasets. Make one with `warmset import` or `warmset push`.")


@click.command()
@click.argument("dataset")
@reported
def versions(dataset: str) -> Result:
    """List a dataset's versions, newest first."""
    columns = {
        "VERSION": lambda row: row["ref"],
        "TAGS": lambda row: ",".join(row["tags"]),
        "FILES": lambda row: f"{row['files']:,}",
        "SIZE": lambda row: _text.size(row["bytes"]),
        "MADE": lambda row: when(row["created_at"]),
        "BY": lambda row: row["created_by"],
        "MESSAGE": lambda row: row["message"].partition("\n")[0],
    }
    return listing(Hub().rows("versions/", dataset=dataset), columns, "No versions.")


@click.command()
@click.argument("ref")
@click.option("--prefix", help="Only paths that start with this.")
@click.option("-l", "--long", is_flag=True, help="Show each file's size in bytes too.")
@reported
def files(ref: str, prefix: str | None, long: bool) -> Result:
    """List a version's files."""
    hub = Hub()
    rows = hub.rows("versions/files/", ref=hub.get("versions/resolve/", ref=ref)["ref"], prefix=prefix)
    return Result(rows, (f"{row['size']:>13}  {row['path']}" if long else row["path"] for row in rows))


@click.command()
@click.argument("old", metavar="REF")
@click.argument("new", metavar="REF")
@click.option("--all", "everything", is_flag=True, help="List every change, not only the first 1,000.")
@reported
def diff(old: str, new: str, everything: bool) -> Result:
    """Show which files were added, removed and changed between two versions."""
    hub = Hub()
    found = hub.get("versions/diff/", old=old, new=new, limit=1000)
    while everything and found["next"] is not None:
        page = hub.get("versions/diff/", old=found["old"], new=found["new"], limit=1000, after=found["next"])
        found["changes"] += page["changes"]
        found["next"] = page["next"]
    return Result(found, _diff_lines(found))


@click.command()
@click.argument("ref")
@click.argument("tag")
@reported
def tag(ref: str, tag: str) -> Result:
    """Give a version a tag, or move the tag to it."""
    version = Hub().post("versions/tags/", ref=ref, tag=tag)
    return Result(version, [f"{tag} now names {version['ref']}."])


@click.command()
@click.argument("ref")
@click.option("--dataset", "whole", is_flag=True, help="Delete every version of the dataset REF.")
@reported
def delete(ref: str, whole: bool) -> Result:
    """Delete a version, and its cached copies. Its source is not touched."""
    gone = Hub().post("datasets/delete/", dataset=ref) if whole else Hub().post("versions/delete/", ref=ref)
    return Result(gone, [f"Deleted {name}." for name in gone["deleted"]])


@click.command()
@click.argument("dataset")
@click.option("--set", "file", type=click.File(encoding="utf-8-sig"), help="Replace it with this Markdown file.")
@reported
def card(dataset: str, file: TextIO | None) -> Result:
    """Print a dataset's card."""
    if not file:
        found = Hub().get("datasets/card/", dataset=dataset)
        return Result(found, found["text"].expandtabs(4).splitlines())
    try:
        saved = Hub().send("PUT", "datasets/card/", {"dataset": dataset, "text": file.read()})
    except UnicodeDecodeError:
        raise WarmsetError(f"{file.name} is not UTF-8. Save it as that, and try again.", "invalid_card") from None
    return Result(saved, [f"Saved the card of {dataset}."])


def new_version(made: dict[str, Any]) -> Result:
    if made["warning"]:
        say(f"Warning: {made['warning']}")
    if made["skipped"]:
        more = made["skipped"] - len(made["skipped_paths"])
        lines = [*made["skipped_paths"], *([f"... and {more:,} more"] if more else [])]
        say(f"Skipped {_text.count(made['skipped'], 'path')}:\n  " + "\n  ".join(lines))
    facts = f"{_text.count(made['files'], 'file')}, {_text.size(made['bytes'])}"
    facts += f", sent {_text.size(made['sent_bytes'])}" if "sent_bytes" in made else ""
    return Result(made, [f"{made['ref']}: {facts}" + ("" if made["created"] else " (unchanged, so no new version)")])


def _diff_lines(found: dict[str, Any]) -> Iterator[str]:
    signs = {"added": "+", "removed": "-", "changed": "~"}
    yield from (f"{signs[change['kind']]} {change['path']}" for change in found["changes"])
    if found["next"] is not None:
        yield "... and more; --all lists them."
    yield f"{found['old']} to {found['new']}: " + ", ".join(f"{found[kind]:,} {kind}" for kind in signs)


COMMANDS = [push, ls, versions, files, diff, tag, card, delete]
