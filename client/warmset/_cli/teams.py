"""Teams, their grants, and sharing between them."""

from collections.abc import Callable
from typing import Any

import click

from warmset._cli.output import Result, listing, reported, say, segment
from warmset._http import Hub
from warmset._waiting import in_force


@click.group()
def team() -> None:
    """Teams, which own datasets and experiments."""


@team.command("add")
@click.argument("name")
@reported
def add_team(name: str) -> Result:
    """Add a team."""
    following = f"Next: warmset grant {name} --cluster NAME --nodes CIDR"
    return Result(Hub().post("teams/", name=name), [f"Added team {name}. {following}"])


@team.command("set")
@click.argument("name")
@click.option("--group", metavar="GID", help="The POSIX group that may read its cached datasets, or `none`.")
@click.option(
    "--sso-group",
    "sso_groups",
    metavar="GROUP=ROLE",
    multiple=True,
    help="The role that a group of the sign-on provider gives here, or `none`. Can be repeated.",
)
@reported
def change_team(name: str, group: str | None, sso_groups: tuple[str, ...]) -> Result:
    """Change a team."""
    # A directory's group names hold equals signs themselves.
    roles = {key: role for key, _, role in (text.rpartition("=") for text in sso_groups)}
    if "" in roles:
        raise click.UsageError("Write --sso-group GROUP=ROLE.")
    changed = in_force(Hub(), "PATCH", f"teams/{segment(name)}/", {"group": group, "sso_groups": roles})
    return Result(changed["team"], [f"Changed team {name}."])


@team.command("ls")
@reported
def list_teams() -> Result:
    """List your teams, and what they are granted."""
    columns = {
        "TEAM": lambda row: row["name"],
        "GROUP": lambda row: row["group"],
        "SOURCES": lambda row: ",".join(row["sources"]),
        "CLUSTERS": lambda row: ", ".join(
            f"{c['cluster']} ({' '.join(c['nodes']) or 'no nodes'})" for c in row["clusters"]
        ),
    }
    return listing(Hub().rows("teams/"), columns, "You are in no team.")


def grant_options(command: Callable[..., Any]) -> Callable[..., Any]:
    source, cluster = (click.option(flag, metavar="NAME") for flag in ("--source", "--cluster"))
    return click.argument("team")(source(cluster(command)))


@click.command()
@grant_options
@click.option(
    "--nodes",
    metavar="CIDR",
    multiple=True,
    help="The addresses that may read the team's data from managed caches, or `none`. They replace the earlier ones.",
)
@reported
def grant(team: str, source: str | None, cluster: str | None, nodes: tuple[str, ...]) -> Result:
    """Let a team import from a source, or use a cluster."""
    route = _grants_of(source, cluster)
    if source:
        if nodes:
            raise click.UsageError("--nodes goes with --cluster.")
        return Result(Hub().post(route, team=team), [f"Team {team} may import from {source}."])
    granted = in_force(Hub(), "POST", route, {"team": team, "nodes": nodes or None})["team"]
    (given,) = (row["nodes"] for row in granted["clusters"] if row["cluster"].lower() == str(cluster).lower())
    if not given:
        say("Warning: with no --nodes, no machine can read the team's data from a managed cache's NFS export.")
    return Result(
        granted, [f"Team {team} may use cluster {cluster}" + (f", from {', '.join(given)}." if given else ".")]
    )


@click.command()
@grant_options
@reported
def revoke(team: str, source: str | None, cluster: str | None) -> Result:
    """Take a source or a cluster from a team."""
    revoked = in_force(Hub(), "DELETE", f"{_grants_of(source, cluster)}{segment(team)}/", None)
    return Result(revoked.get("team", revoked), [f"Team {team} may no longer use {source or cluster}."])


@click.command()
@click.argument("dataset")
@click.option("--with", "audience", metavar="TEAM|everyone", help="Without it, this only shows who may read.")
@click.option("--group", metavar="GID", help="A POSIX group that all its readers are in, in place of its team's.")
@reported
def share(dataset: str, audience: str | None, group: str | None) -> Result:
    """Let others read a dataset. It waits until the caches do too."""
    if audience is None and group is None:
        return _sharing(Hub().get("datasets/share/", dataset=dataset))
    audience = dataset.partition("/")[0] if audience is None else audience
    return _sharing(
        in_force(Hub(), "POST", "datasets/share/", {"dataset": dataset, "audience": audience, "group": group})
    )


@click.command()
@click.argument("dataset")
@click.option("--with", "audience", metavar="TEAM|everyone", help="Without it, the dataset becomes private.")
@reported
def unshare(**request: str | None) -> Result:
    """Stop others from reading a dataset. It waits until the caches do too."""
    return _sharing(in_force(Hub(), "POST", "datasets/unshare/", request))


def _grants_of(source: str | None, cluster: str | None) -> str:
    if bool(source) == bool(cluster):
        raise click.UsageError("Give either --source or --cluster.")
    return f"sources/{segment(source)}/grants/" if source else f"clusters/{segment(str(cluster))}/grants/"


def _sharing(found: dict[str, Any]) -> Result:
    for caution in found["cautions"]:
        say(f"Warning: {caution}")
    readers = ", ".join(["everyone"] * found["public"] + found["teams"])
    state = f"shared with {readers}" if readers else "private to its team"
    return Result(
        found, [f"{found['dataset']} is {state}." + (f" Its group is {found['group']}." if found["group"] else "")]
    )


COMMANDS = [team, grant, revoke, share, unshare]
