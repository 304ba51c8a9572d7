"""Commands for teams, their grants, and sharing datasets between them."""

from collections.abc import Callable
from typing import Any

import click

from warmset._cli import complete
from warmset._cli.output import CommandClient, Result, listing, print_message, prints_result
from warmset._http import Hub, url_segment
from warmset._waiting import change_access
from warmset.results import Sharing


@click.group()
def team() -> None:
    """Manage teams, which own datasets and experiments.

    \b
    Example:
      warmset team add vision
    """


@team.command("add")
@click.argument("name")
@prints_result
def add_team(name: str) -> Result:
    """Add a team.

    \b
    Example:
      warmset team add vision
    """
    next_step = f"Next: warmset grant {name} --cluster NAME --nodes CIDR"
    return Result(Hub().post("teams/", name=name), [f"Added team {name}. {next_step}"])


@team.command("set")
@click.argument("name", shell_complete=complete.teams)
@click.option("--group", metavar="GID", help="The POSIX group that may read the team's cached datasets, or `none`.")
@click.option(
    "--sso-group",
    "sso_groups",
    metavar="GROUP=ROLE",
    multiple=True,
    help="Give this role, or `none`, to a group of the sign-on provider. Can be repeated.",
)
@prints_result
def change_team(name: str, group: str | None, sso_groups: tuple[str, ...]) -> Result:
    """Set a team's POSIX group or single sign-on groups.

    \b
    Example:
      warmset team set vision --group 2001 --sso-group ml-vision=member
    """
    # Split at the last equals sign, because LDAP group names contain them.
    roles = {key: role for key, _, role in (text.rpartition("=") for text in sso_groups)}
    if "" in roles:
        raise click.UsageError("Write --sso-group GROUP=ROLE.")
    changed = change_access(Hub(), "PATCH", f"teams/{url_segment(name)}/", {"group": group, "sso_groups": roles})
    return Result(changed["team"], [f"Changed team {name}."])


@team.command("ls")
@prints_result
def list_teams() -> Result:
    """List your teams, with their sources and clusters.

    \b
    Example:
      warmset team ls
    """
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
    source = click.option("--source", metavar="NAME", help="The name of a source.", shell_complete=complete.sources)
    cluster = click.option("--cluster", metavar="NAME", help="The name of a cluster.", shell_complete=complete.clusters)
    return click.argument("team", shell_complete=complete.teams)(source(cluster(command)))


@click.command()
@grant_options
@click.option(
    "--nodes",
    metavar="CIDR",
    multiple=True,
    help="The addresses that may read the team's data from managed caches, or `none`. They replace the earlier ones.",
)
@prints_result
def grant(team: str, source: str | None, cluster: str | None, nodes: tuple[str, ...]) -> Result:
    """Let a team import from a source, or use a cluster.

    \b
    Examples:
      warmset grant vision --source lake
      warmset grant vision --cluster dgx --nodes 10.1.0.0/24
    """
    route = _grants_route(source, cluster)
    if source:
        if nodes:
            raise click.UsageError("--nodes goes with --cluster.")
        return Result(Hub().post(route, team=team), [f"Team {team} may import from {source}."])
    granted = change_access(Hub(), "POST", route, {"team": team, "nodes": nodes or None})["team"]
    (given,) = (row["nodes"] for row in granted["clusters"] if row["cluster"].lower() == str(cluster).lower())
    if not given:
        print_message(
            "Warning: with no --nodes, no machine can read the team's data from a managed cache's NFS export."
        )
    return Result(
        granted, [f"Team {team} may use cluster {cluster}" + (f", from {', '.join(given)}." if given else ".")]
    )


@click.command()
@grant_options
@prints_result
def revoke(team: str, source: str | None, cluster: str | None) -> Result:
    """Take away a team's access to a source or a cluster.

    \b
    Example:
      warmset revoke vision --cluster dgx
    """
    revoked = change_access(Hub(), "DELETE", f"{_grants_route(source, cluster)}{url_segment(team)}/", None)
    lines = [f"Team {team} may no longer use {source or cluster}.", *revoked.get("dependents", ())]
    return Result(revoked.get("team", revoked), lines)


@click.command()
@click.argument("dataset", shell_complete=complete.datasets)
@click.option(
    "--with",
    "audience",
    metavar="TEAM|everyone",
    help="Who may read it. Without this option, only show who may read it.",
    shell_complete=complete.audiences,
)
@click.option(
    "--group", metavar="GID", help="A POSIX group that contains all its readers, to use instead of the team's."
)
@prints_result
def share(dataset: str, audience: str | None, group: str | None) -> Result:
    """Let another team, or everyone, read a dataset.

    The command waits until the caches enforce the change.

    \b
    Example:
      warmset share vision/pets --with speech
    """
    return _sharing_result(CommandClient().share(dataset, audience, group=group))


@click.command()
@click.argument("dataset", shell_complete=complete.datasets)
@click.option(
    "--with",
    "audience",
    metavar="TEAM|everyone",
    help="Who loses access. Without this option, the dataset becomes private.",
    shell_complete=complete.audiences,
)
@prints_result
def unshare(dataset: str, audience: str | None) -> Result:
    """Stop sharing a dataset.

    The command waits until the caches enforce the change.

    \b
    Example:
      warmset unshare vision/pets --with speech
    """
    left = CommandClient().unshare(dataset, audience)
    readers = left.to_dict().get("readers") if left.public or left.teams else None
    return Result(left, [*_sharing_result(left).lines, *filter(None, [readers])])


def _grants_route(source: str | None, cluster: str | None) -> str:
    if bool(source) == bool(cluster):
        raise click.UsageError("Give either --source or --cluster.")
    return f"sources/{url_segment(source)}/grants/" if source else f"clusters/{url_segment(str(cluster))}/grants/"


def _sharing_result(found: Sharing) -> Result:
    readers = ", ".join(["everyone"] * found.public + found.teams)
    state = f"shared with {readers}" if readers else "private to its team"
    return Result(found, [f"{found.dataset} is {state}." + (f" Its group is {found.group}." if found.group else "")])


COMMANDS = [team, grant, revoke, share, unshare]
