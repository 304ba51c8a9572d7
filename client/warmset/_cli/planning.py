"""Getting data and jobs to the same place ahead of time."""

from collections.abc import Sequence
from typing import Any

import click

from warmset import _text
from warmset._cli.output import Result, listing, pairs, reported, table
from warmset._cli.placements import when_ready
from warmset._http import Hub

_clusters = click.option("--cluster", "clusters", metavar="NAME", multiple=True, help="Can be repeated, or a list.")


@click.command("where")
@click.argument("refs", metavar="REF...", nargs=-1, required=True)
@reported
def rank(refs: tuple[str, ...]) -> Result:
    """Rank your clusters by how much of these versions they have cached."""

    def cached(row: dict[str, Any]) -> str:
        about = "about " * any(version["estimated"] for version in row["versions"])
        return f"{about}{100 * row['cached_bytes'] // row['bytes'] if row['bytes'] else 100 * row['ready']}%"

    columns = {
        "CLUSTER": lambda row: row["cluster"],
        "A RUN": lambda row: "starts at once" if row["ready"] else "waits" if row["usable"] else "cannot start",
        "CACHED": cached,
        "TO FETCH": lambda row: _text.size(row["missing_bytes"]),
        "FREE": lambda row: _text.size(row["free_bytes"]),
    }
    return listing(Hub().post("placements/where/", refs=refs)["clusters"], columns, "You are granted no cluster.")


@click.command()
@click.argument("name", metavar="EXPERIMENT")
@click.argument("more", metavar="[ALIAS=REF,REF...]...", nargs=-1)
@click.option("--data", metavar="ALIAS=REF,REF...", multiple=True, help="The same. An alias can be repeated.")
@_clusters
@click.option("--wait", is_flag=True, help="Stay until all is ready.")
@reported
def sweep(name: str, more: tuple[str, ...], data: tuple[str, ...], clusters: tuple[str, ...], wait: bool) -> Result:
    """Bind an experiment for each combination of versions and cluster, and warm them all."""
    context, choices = click.get_current_context(), {}  # type: ignore[var-annotated]
    for pair in (*more, *data):
        ((alias, refs),) = pairs(context, click.Option(["--data"], metavar="ALIAS=REF,REF..."), [pair]).items()
        choices.setdefault(alias, []).extend(_split([refs]))
    hub = Hub()
    asked = {"name": name, "data": choices, "clusters": _split(clusters), "default_cluster": hub.settings.cluster}
    arms = hub.send("POST", "experiments/sweep/", asked)["experiments"]
    for arm in arms if wait else ():
        arm["data"] = {alias: when_ready(hub, placement) for alias, placement in arm["data"].items()}
    rows = [
        [arm["experiment"], arm["cluster"], " ".join(f"{a}={p['ref']} ({p['state']})" for a, p in arm["data"].items())]
        for arm in arms
    ]
    following = "Next, for each: warmset run --experiment EXPERIMENT -- COMMAND"
    return Result(arms, [*table(["EXPERIMENT", "CLUSTER", "DATA"], rows), following])


@click.group()
def rule() -> None:
    """Keep a tag warm on clusters, wherever it moves."""


@rule.command("add")
@click.argument("ref")
@_clusters
@reported
def add_rule(ref: str, clusters: tuple[str, ...]) -> Result:
    """Keep team/name@TAG, or the latest version, cached and pinned. The default cluster is WARMSET_CLUSTER."""
    hub = Hub()
    added = hub.post("rules/", ref=ref, clusters=_split(clusters or [hub.settings.cluster or ""]))["rules"]
    return Result(added, [f"{r['ref']} is kept warm on {r['cluster']}: {r['version']} is {r['state']}." for r in added])


@rule.command("ls")
@reported
def list_rules() -> Result:
    """List the rules, and what each holds now."""
    columns = {
        "KEEPS": lambda row: row["ref"],
        "CLUSTER": lambda row: row["cluster"],
        "VERSION": lambda row: row["version"],
        "STATE": lambda row: row["state"],
        "BY": lambda row: row["user"],
        "PROBLEM": lambda row: row["problem"].partition("\n")[0],
    }
    return listing(Hub().rows("rules/"), columns, "No rules. Add one with: warmset rule add TEAM/NAME@TAG")


@rule.command("rm")
@click.argument("ref")
@_clusters
@reported
def remove_rule(ref: str, clusters: tuple[str, ...]) -> Result:
    """Remove a rule from these clusters, or from all. What is cached stays until it goes stale."""
    gone = Hub().post("rules/remove/", ref=ref, clusters=_split(clusters))
    return Result(gone, [f"{ref} is no longer kept warm on {', '.join(gone['clusters'])}."])


def _split(lists: Sequence[str]) -> list[str]:
    return [word.strip() for words in lists for word in words.split(",") if word.strip()]


COMMANDS = [rank, sweep, rule]
