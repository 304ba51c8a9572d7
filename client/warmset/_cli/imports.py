import os
import re
from typing import Any

import click

from warmset import _text
from warmset._cli.datasets import new_version, version_options
from warmset._cli.output import Result, listing, reported, when
from warmset._cli.sources import address
from warmset._errors import WarmsetError
from warmset._http import Hub
from warmset._waiting import run_job

_MOST_LISTED_BYTES = 1_800_000


@click.command("import")
@click.argument("dataset")
@click.argument("urls", metavar="[FOLDER=]URL...", nargs=-1, required=True)
@version_options
@click.option("--include", metavar="GLOB", multiple=True, help="Take only these, by .gitignore rules.")
@click.option("--exclude", metavar="GLOB", multiple=True, help="Leave these out.")
@click.option("--copy", is_flag=True, help="Also copy the files into the hub's store, so that the source may change.")
@click.option("--list", "links", metavar="FILE|URL", help="The files under an https:// URL, with optional SHA-256s.")
@click.option("--follow", metavar="EVERY", help="Import again this often, such as 1h, whenever something has changed.")
@reported
def import_(urls: tuple[str, ...], links: str | None, **request: Any) -> Result:
    """Make a version from data under a registered source. The data stays where it is.

    With several addresses, each goes into the FOLDER before it.
    """
    if links:
        request |= {"links_url": links} if "://" in links else {"links": _text_of(links)}
    parts = list(map(_part, urls))
    return new_version(run_job(Hub(), "imports/", f"Importing {request['dataset']}", parts=parts, **request))


@click.command()
@reported
def follows() -> Result:
    """List the datasets that follow their sources."""
    columns = {
        "DATASET": lambda row: row["dataset"],
        "FOLLOWS": lambda row: row["origin"],
        "EVERY": lambda row: _text.clock(row["every_seconds"]),
        "LAST LOOK": lambda row: when(row["checked_at"]),
        "FOUND": lambda row: row["version"].partition("@")[2],
        "PROBLEM": lambda row: row["problem"].partition("\n")[0],
    }
    return listing(Hub().rows("follows/"), columns, "None. Start with: warmset import DATASET URL --follow 1d")


@click.command()
@click.argument("dataset")
@reported
def unfollow(dataset: str) -> Result:
    """Stop following a source. The versions stay."""
    gone = Hub().post("follows/remove/", dataset=dataset)
    return Result(gone, [f"{gone['dataset']} no longer follows its source."])


def _part(typed: str) -> dict[str, str]:
    """A key or a folder may have an equals sign of its own, as in year=2024."""
    match = re.fullmatch(r"([^=:/~][^=:]*)=((?:\w+://|[/~]|\.\.?/).*)", typed, re.DOTALL)
    if match and not os.path.exists(typed):
        return {"folder": match[1], "url": address(match[2])}
    return {"url": address(typed)}


def _text_of(file: str) -> str:
    from warmset._path_list import read_text

    if len(text := read_text(file)) > _MOST_LISTED_BYTES or not text.strip():
        remedy = "Put it on the web server, and give its address." if text.strip() else "Write one address a line."
        raise WarmsetError(f"{file} is {'too long to send' if text.strip() else 'empty'}. {remedy}", "invalid_list")
    return text


COMMANDS = [import_, follows, unfollow]
