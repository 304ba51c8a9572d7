"""Commands that list, rename and archive experiments."""

import click

from warmset._cli import complete
from warmset._cli.output import CommandClient, Result, listing, prints_result

_name = click.argument("name", metavar="EXPERIMENT", shell_complete=complete.experiments)


@click.group()
def experiment() -> None:
    """List, rename and archive experiments.

    `warmset bind` creates one.

    \b
    Example:
      warmset experiment rename vision/baseline resnet-50
    """


@experiment.command("ls")
@click.option("--archived", is_flag=True, help="List the archived ones, instead of the others.")
@prints_result
def list_experiments(archived: bool) -> Result:
    """List experiments, and whether their data is ready.

    \b
    Example:
      warmset experiment ls
    """
    columns = {
        "EXPERIMENT": lambda row: row.name,
        "CLUSTER": lambda row: row.cluster,
        "STATE": lambda row: row.state,
        "DATA": lambda row: " ".join(f"{alias}={ref}" for alias, ref in row.data.items()),
    }
    found = CommandClient().experiment_ls(archived=archived)
    if_empty = "None is archived." if archived else "No experiments. Make one with `warmset bind`."
    result = listing(found, columns, if_empty)
    notes = [f"{row.name}: {alias} is missing. {why}" for row in found for alias, why in (row.missing or {}).items()]
    notes += [f"{row.name}: {warning}" for row in found for warning in row.warnings or ()]
    return result._replace(lines=[*result.lines, *[""] * bool(notes), *notes])


@experiment.command()
@_name
@click.argument("new_name")
@click.option("--free-old-names", is_flag=True, help="Let other experiments have its old names.")
@prints_result
def rename(name: str, new_name: str, free_old_names: bool) -> Result:
    """Rename an experiment within its team.

    Scripts and queued jobs that use an old name still find it, unless you free its old names.

    \b
    Example:
      warmset experiment rename vision/baseline resnet-50
    """
    renamed = CommandClient().experiment_rename(name, new_name, free_old_names=free_old_names)
    old_names = "Its old names are free." if free_old_names else "Runs still find it by its old names."
    return Result(renamed, [f"It is now called {renamed.name}. {old_names}"])


@experiment.command()
@_name
@prints_result
def archive(name: str) -> Result:
    """Hide an experiment, and refuse new runs of it.

    Runs that have started go on, and so do jobs that `warmset sbatch` has submitted.

    \b
    Example:
      warmset experiment archive vision/baseline
    """
    archived = CommandClient().experiment_archive(name)
    return Result(archived, [f"Archived {archived.name}."])


@experiment.command()
@click.argument("name", metavar="EXPERIMENT")
@prints_result
def unarchive(name: str) -> Result:
    """Put an archived experiment back in use.

    \b
    Example:
      warmset experiment unarchive vision/baseline
    """
    restored = CommandClient().experiment_unarchive(name)
    return Result(restored, [f"Unarchived {restored.name}."])


COMMANDS = [experiment]
