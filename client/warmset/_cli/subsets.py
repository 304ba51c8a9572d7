from typing import Any

import click

from warmset._cli.datasets import naming_options, new_version
from warmset._cli.output import Result, reported, say
from warmset._errors import WarmsetError
from warmset._http import Hub
from warmset._waiting import run_job

_PAGE_LINES = 200  # So that a page of the longest paths, escaped, fits in a request.


@click.command()
@click.argument("ref")
@click.argument("dataset")
@naming_options
@click.option("--include", metavar="GLOB", multiple=True, help="Take only these, by .gitignore rules.")
@click.option("--exclude", metavar="GLOB", multiple=True, help="Leave these out.")
@click.option("--files-from", metavar="FILE", help="Take only these files or folders: one a line, or a CSV.")
@click.option("--exclude-from", metavar="FILE", help="Leave out these files or folders.")
@click.option("--split", metavar="FROM:TO%", help="One side of a split, such as 0:80% or 80:100%.")
@click.option("--sample", metavar="SIZE", help="A share such as 1%, or a number of files.")
@click.option("--stratify", is_flag=True, help="Sample each folder by itself.")
@click.option("--seed", type=int, help="For --sample and --split. [default: 0]")
@reported
def subset(
    ref: str,
    dataset: str,
    tags: tuple[str, ...],
    message: str | None,
    files_from: str | None,
    exclude_from: str | None,
    **rules: Any,
) -> Result:
    """Make a version from part of another. It copies nothing, and shares its cached files with REF."""
    from warmset._path_list import read_path_list

    lists = {name: read_path_list(file) for name, file in (("keep", files_from), ("remove", exclude_from)) if file}
    if lists.get("keep") == []:
        raise WarmsetError(f"{files_from} lists no paths, so no version was made.", "no_files")
    if lists.get("remove") == []:
        say(f"Warning: {exclude_from} lists no paths, so nothing is left out.")
    hub = Hub()
    route = f"pushes/{hub.post('pushes/', dataset=dataset, base=ref, tags=tags, message=message)['id']}/"
    pages = [
        {name: lines[at : at + _PAGE_LINES]}
        for name, lines in lists.items()
        for at in range(0, len(lines), _PAGE_LINES)
    ]
    for number, page in enumerate(pages):
        hub.send("PUT", f"{route}pages/{number}/", page)
    given = {name: value for name, value in rules.items() if value is not None}
    return new_version(run_job(hub, f"{route}commit/", f"Making {dataset}", pages=len(pages), subset=given))


COMMANDS = [subset]
