"""Commands that get data to a cluster before its jobs start."""

from collections.abc import Sequence

import click

from warmset import _text
from warmset._cli import complete
from warmset._cli.output import CommandClient, Result, listing, parse_pairs, prints_result, table
from warmset._cli.states import shown_state
from warmset.results import ClusterRank

_clusters = click.option(
    "--cluster",
    "clusters",
    metavar="NAME",
    multiple=True,
    help="A cluster. Repeat the option, or separate names with commas.",
    shell_complete=complete.cluster_lists,
)


@click.command("where")
@click.argument("refs", metavar="REF...", nargs=-1, required=True, shell_complete=complete.refs)
@prints_result
def rank(refs: tuple[str, ...]) -> Result:
    """Rank clusters by how much of some versions they have cached.

    \b
    Example:
      warmset where vision/pets@gold vision/pets-val
    """

    def new_run(row: ClusterRank) -> str:
        outcome = "starts at once" if row.ready else "waits" if row.usable else "cannot start"
        return outcome + (f" (unavailable: cache {', '.join(row.caches_down)})" if row.caches_down else "")

    def cached(row: ClusterRank) -> str:
        about = "about " * any(version["estimated"] for version in row.to_dict()["versions"])
        return f"{about}{100 * row.cached_bytes // row.bytes if row.bytes else 100 * row.ready}%"

    columns = {
        "CLUSTER": lambda row: row.cluster,
        "A NEW RUN": new_run,
        "CACHED": cached,
        "TO FETCH": lambda row: _text.size(row.missing_bytes),
        "FREE": lambda row: _text.size(row.free_bytes),
    }
    return listing(CommandClient().where(*refs), columns, "You are granted no cluster.")


@click.command()
@click.argument("name", metavar="EXPERIMENT", shell_complete=complete.experiments)
@click.argument("more", metavar="[ALIAS=REF,REF...]...", nargs=-1, shell_complete=complete.inputs)
@click.option(
    "--data",
    metavar="ALIAS=REF,REF...",
    multiple=True,
    help="The same as the ALIAS=REF arguments. An alias can be repeated.",
    shell_complete=complete.inputs,
)
@_clusters
@click.option("--wait", is_flag=True, help="Wait until every version is ready.")
@prints_result
def sweep(name: str, more: tuple[str, ...], data: tuple[str, ...], clusters: tuple[str, ...], wait: bool) -> Result:
    """Bind an experiment for each combination of data and cluster.

    This prepares a sweep over dataset versions and clusters, and starts caching all the versions.

    \b
    Example:
      warmset sweep vision/ablation train=vision/pets@v1,vision/pets@v2
    """
    context, choices = click.get_current_context(), {}  # type: ignore[var-annotated]
    for pair in (*more, *data):
        ((alias, refs),) = parse_pairs(context, click.Option(["--data"], metavar="ALIAS=REF,REF..."), [pair]).items()
        choices.setdefault(alias, []).extend(_split([refs]))
    experiments = CommandClient().sweep(name, choices, clusters=_split(clusters), wait=wait)
    rows = [
        [
            bound.experiment,
            bound.cluster,
            " ".join(f"{a}={p.ref} ({shown_state(p.state, p.cache_down)})" for a, p in bound.data.items()),
        ]
        for bound in experiments
    ]
    next_step = "Next, for each: warmset run --experiment EXPERIMENT -- COMMAND"
    return Result(experiments, [*table(["EXPERIMENT", "CLUSTER", "DATA"], rows), next_step])


@click.group()
def rule() -> None:
    """Keep a tag's version cached, even when the tag moves.

    \b
    Example:
      warmset rule add vision/pets@production --cluster dgx
    """


@rule.command("add")
@click.argument("ref", shell_complete=complete.refs)
@_clusters
@prints_result
def add_rule(ref: str, clusters: tuple[str, ...]) -> Result:
    """Keep a tagged or latest version cached and pinned.

    REF is team/name@TAG, or team/name for the latest version. The default cluster is WARMSET_CLUSTER.

    \b
    Example:
      warmset rule add vision/pets@production --cluster dgx,cloud
    """
    added = CommandClient().rule_add(ref, clusters=_split(clusters))
    lines = (
        f"{r.ref} is kept warm on {r.cluster}: {r.version} is {shown_state(r.state, r.cache_down)}." for r in added
    )
    return Result(added, lines)


@rule.command("ls")
@prints_result
def list_rules() -> Result:
    """List the rules, and the version that each one pins.

    \b
    Example:
      warmset rule ls
    """
    columns = {
        "KEEPS": lambda row: row.ref,
        "CLUSTER": lambda row: row.cluster,
        "VERSION": lambda row: row.version,
        "STATE": lambda row: "cancelled" if row.cancelled else shown_state(row.state, row.cache_down),
        "BY": lambda row: row.user,
        "PROBLEM": lambda row: row.problem.partition("\n")[0],
    }
    return listing(CommandClient().rule_ls(), columns, "No rules. Add one with: warmset rule add TEAM/NAME@TAG")


@rule.command("rm")
@click.argument("ref", shell_complete=complete.refs)
@_clusters
@prints_result
def remove_rule(ref: str, clusters: tuple[str, ...]) -> Result:
    """Remove a rule from some clusters, or from all.

    The cached version stays until it goes stale.

    \b
    Example:
      warmset rule rm vision/pets@production --cluster cloud
    """
    gone = CommandClient().rule_rm(ref, clusters=_split(clusters))
    return Result({"clusters": gone}, [f"{ref} is no longer kept warm on {', '.join(gone)}."])


def _split(lists: Sequence[str]) -> list[str]:
    return [word.strip() for words in lists for word in words.split(",") if word.strip()]


COMMANDS = [rank, sweep, rule]
