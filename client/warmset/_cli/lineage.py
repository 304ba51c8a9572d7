"""The `lineage` command."""

from collections.abc import Iterator
from typing import Any

import click

from warmset import _text
from warmset._cli import complete
from warmset._cli.output import CommandClient, Result, local_time, prints_result
from warmset._cli.runs import provenance_of


@click.command()
@click.argument("ref", shell_complete=complete.refs)
@click.option(
    "--depth",
    type=click.IntRange(1, 50),
    default=10,
    show_default=True,
    help="How many steps to follow in each direction.",
)
@prints_result
def lineage(ref: str, depth: int) -> Result:
    """Show what a version was made from, and what was made from it.

    \b
    Example:
      warmset lineage vision/pets-clean --depth 2
    """
    found = CommandClient().lineage(ref, depth=depth)
    return Result(found, _lines(found.to_dict()))


def _lines(found: dict[str, Any]) -> Iterator[str]:
    versions = {version["ref"]: version for version in found["versions"]}

    def named(ref: str) -> str:
        origin = versions[ref]["origin"] if not any(edge["child"] == ref for edge in found["edges"]) else ""
        return ref + " (deleted)" * versions[ref]["deleted"] + (f"  from {origin}" if origin else "")

    def tree(ref: str, start: str, end: str, seen: set[str], indent: str) -> Iterator[str]:
        edges = [edge for edge in found["edges"] if edge[start] == ref]
        for edge in edges:
            last, how = edge is edges[-1], f"run {edge['run']}" if edge["run"] else edge["how"]
            recipe = f"  {edge['recipe_text']}" if edge.get("recipe_text") else ""
            yield f"{indent}{'`' if last else '|'}- [{how}] {named(edge[end])}{recipe}"
            if edge[end] not in seen:
                seen.add(edge[end])
                yield from tree(edge[end], start, end, seen, indent + ("   " if last else "|  "))

    yield named(ref := found["ref"])
    for run in found["runs"]:
        yield from _run_lines(run, "Made" if run is found["runs"][0] else "Made again")
    if found["parents"] or found["hidden_parents"]:
        yield from ["", "Came from:", *tree(ref, "child", "parent", {ref}, "  ")]
    if found["hidden_parents"]:
        yield f"  {_text.count(found['hidden_parents'], 'version')} that you may not read"
    yield from ["", "Built on it:" if found["children"] else "Nothing is built on it."]
    yield from tree(ref, "parent", "child", {ref}, "  ")
    if not found["complete"]:
        yield "There is more. Raise --depth, or ask about a version at the edge."


def _run_lines(run: dict[str, Any], verb: str) -> Iterator[str]:
    yield f"{verb} by run {run['id']} of {run['user']}, {local_time(run['started_at'])}"
    yield from (f"  {name:8} {value}" for name, value in provenance_of(run).items() if value)


COMMANDS = [lineage]
