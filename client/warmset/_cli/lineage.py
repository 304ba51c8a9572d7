import shlex
from collections.abc import Iterator
from typing import Any

import click

from warmset import _text
from warmset._cli.output import Result, reported, when
from warmset._http import Hub


@click.command()
@click.argument("ref")
@click.option("--depth", type=click.IntRange(1, 50), default=10, show_default=True, help="Steps in each direction.")
@reported
def lineage(ref: str, depth: int) -> Result:
    """Show where a version came from, and what was built on it."""
    found = Hub().get("versions/lineage/", ref=ref, depth=depth)
    return Result(found, _lines(found))


def _lines(found: dict[str, Any]) -> Iterator[str]:
    versions = {version["ref"]: version for version in found["versions"]}

    def named(ref: str) -> str:
        origin = versions[ref]["origin"] if not any(edge["child"] == ref for edge in found["edges"]) else ""
        return ref + " (deleted)" * versions[ref]["deleted"] + (f"  from {origin}" if origin else "")

    def tree(ref: str, near: str, far: str, seen: set[str], indent: str) -> Iterator[str]:
        edges = [edge for edge in found["edges"] if edge[near] == ref]
        for edge in edges:
            last, how = edge is edges[-1], f"run {edge['run']}" if edge["run"] else edge["how"]
            yield f"{indent}{'`' if last else '|'}- [{how}] {named(edge[far])}"
            if edge[far] not in seen:
                seen.add(edge[far])
                yield from tree(edge[far], near, far, seen, indent + ("   " if last else "|  "))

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
    yield f"{verb} by run {run['id']} of {run['user']}, {when(run['started_at'])}"
    facts = {
        "command": shlex.join(run["command"]),
        "commit": run["git_commit"] + " with changes" * run["git_dirty"],
        "hosts": ", ".join(run["hosts"]),
        "params": " ".join(f"{name}={value}" for name, value in run["params"].items()),
    }
    yield from (f"  {name:8} {value}" for name, value in facts.items() if value)


COMMANDS = [lineage]
