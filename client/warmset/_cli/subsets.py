"""The `subset` and `split` commands."""

from collections.abc import Callable, Iterator
from typing import Any

import click

from warmset import _text
from warmset._cli import complete
from warmset._cli.datasets import column_option, naming_options, new_version_result
from warmset._cli.output import CommandClient, Result, prints_result, table
from warmset.results import Side

_SAMPLE_OPTIONS = [
    click.option(
        "--pair-by",
        type=click.Choice(["stem", "name"]),
        help="Keep files such as images/a.jpg and labels/a.txt together. `name` ignores their folders altogether.",
    ),
    click.option(
        "--table",
        metavar="FILE",
        help="A CSV, JSON Lines, Parquet or COCO file in the version, with a row for each sample. It is filtered too.",
    ),
    click.option(
        "--file-column",
        "file_columns",
        metavar="COLUMN",
        multiple=True,
        help="The table's column that names files. [default: detected]",
    ),
    click.option("--group-by", metavar="COLUMN", help="Keep samples with one value together. It may be `folder`."),
    click.option("--stratify-by", metavar="COLUMN", help="Keep the balance of its classes. It may be `folder`."),
    click.option(
        "--shared", metavar="GLOB", multiple=True, help="Always take the files that match, such as README.md."
    ),
]


def _sample_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_SAMPLE_OPTIONS):
        command = option(command)
    return command


def _parse_sides(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> list[tuple[str, str]]:
    if bad := [value for value in values if not all(value.partition("="))]:
        raise click.BadParameter(f"write a side like vision/pets-train=80, not {bad[0]!r}.")
    return [(dataset, share) for dataset, _, share in (value.partition("=") for value in values)]


@click.command()
@click.argument("ref", shell_complete=complete.refs)
@click.argument("dataset", shell_complete=complete.datasets)
@naming_options
@click.option(
    "--include", metavar="GLOB", multiple=True, help="Only take paths that match. Patterns follow .gitignore rules."
)
@click.option("--exclude", metavar="GLOB", multiple=True, help="Leave out paths that match.")
@click.option(
    "--files-from",
    metavar="FILE",
    multiple=True,
    help="Only take the files or folders in this list: one a line, or a CSV.",
    shell_complete=complete.paths,
)
@click.option(
    "--exclude-from",
    metavar="FILE",
    multiple=True,
    help="Leave out the files or folders in this list.",
    shell_complete=complete.paths,
)
@column_option
@click.option("--split", metavar="FROM:TO%", help="Take one side of a split, such as 0:80% or 80:100%.")
@click.option("--sample", metavar="SIZE", help="Take a random sample: a share such as 1%, or a number of files.")
@click.option("--stratify", is_flag=True, help="Sample each folder separately.")
@click.option(
    "--where", metavar="CONDITION", multiple=True, help="Only take samples whose row passes, as in 'age >= 18'."
)
@_sample_options
@click.option("--seed", type=int, help="The random seed. [default: 0]")
@prints_result
def subset(ref: str, dataset: str, **options: Any) -> Result:
    """Make a version from some of another version's files.

    Nothing is copied, and the new version shares its cached files with REF.

    \b
    Examples:
      warmset subset vision/pets@v3 vision/pets-tiny --sample 1% --stratify
      warmset subset vision/pets@v3 vision/cats --table metadata.csv --where 'label = cat'
    """
    if options["columns"] and not (options["files_from"] or options["exclude_from"]):
        raise click.UsageError("--column goes with --files-from or --exclude-from.")
    return new_version_result(CommandClient().subset(ref, dataset, **options))


@click.command()
@click.argument("ref", shell_complete=complete.refs)
@click.argument("sides", metavar="DATASET=SHARE...", nargs=-1, required=True, callback=_parse_sides)
@naming_options
@_sample_options
@click.option("--seed", type=int, help="The random seed. [default: the lowest that no split in REF's ancestry used]")
@click.option("--dry-run", is_flag=True, help="Only show each side's size and classes.")
@prints_result
def split(ref: str, sides: list[tuple[str, str]], **options: Any) -> Result:
    """Make all sides of a split at once.

    The shares add up to 100. Nothing is copied, except that each side gets a table with its own rows.

    \b
    Examples:
      warmset split vision/pets@v3 vision/pets-train=80 vision/pets-test=20 --pair-by stem --shared README.md
      warmset split med/scans med/train=70 med/val=15 med/test=15 --table metadata.csv --group-by patient
    """
    made = CommandClient().split(ref, sides, **options)
    return Result(made, _side_lines(made))


def _side_lines(sides: list[Side]) -> Iterator[str]:
    total = sum(side.samples for side in sides)
    for side in sides:
        samples = f"{_text.count(side.samples, 'sample')} ({side.samples / total:.1%})"
        unchanged = " (unchanged, so no new version)" * (side.created is False)
        size = f"{_text.count(side.files, 'file')}, {_text.size(side.bytes)}"
        yield f"{side.ref or side.dataset}: {samples}, {size}{unchanged}"
    if names := list(sides[0].classes):
        yield ""
        rows = [[name, *(f"{side.classes[name]:,}" for side in sides)] for name in names]
        yield from table([sides[0].classes_by, *(side.dataset for side in sides)], rows)
    if not sides[0].ref:
        yield "Nothing was made."


COMMANDS = [subset, split]
