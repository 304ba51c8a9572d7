"""The `cluster` commands."""

import click

from warmset._cli.output import Result, listing, prints_result
from warmset._http import Hub


@click.group()
def cluster() -> None:
    """Add and list clusters, which are groups of compute nodes.

    \b
    Example:
      warmset cluster add dgx
    """


@cluster.command("add")
@click.argument("name")
@prints_result
def add_cluster(name: str) -> Result:
    """Add a cluster.

    \b
    Example:
      warmset cluster add dgx
    """
    next_step = f"warmset cache add NAME --cluster {name} --root DIR --capacity SIZE"
    return Result(Hub().post("clusters/", name=name), [f"Added cluster {name}. Next: {next_step}"])


@cluster.command("ls")
@prints_result
def list_clusters() -> Result:
    """List clusters.

    \b
    Example:
      warmset cluster ls
    """
    return listing(Hub().rows("clusters/"), {"CLUSTER": lambda row: row["name"]}, "No clusters.")


COMMANDS = [cluster]
