"""The options that `run`, `sbatch`, `mount` and the `k8s` commands have in common."""

import click

from warmset._cli import complete
from warmset._cli.output import parse_pairs

cache_up_to_option = click.option(
    "--cache-up-to",
    metavar="SIZE",
    help="Of a version that is larger than this or than the cache, cache only the first files, and stream the rest.",
)
data_option = click.option(
    "--data",
    metavar="ALIAS=REF",
    multiple=True,
    callback=parse_pairs,
    help="An input. Its folder is put in WARMSET_DATA_<ALIAS>. Can be repeated.",
    shell_complete=complete.inputs,
)
experiment_option = click.option(
    "--experiment",
    metavar="TEAM/NAME",
    help="Use this experiment's bound versions, and record the run under it.",
    shell_complete=complete.experiments,
)
like_option = click.option(
    "--like", metavar="RUN", type=int, help="Use the exact input versions of that run, even if tags have moved."
)
param_option = click.option(
    "--param",
    "params",
    metavar="KEY=VALUE",
    multiple=True,
    callback=parse_pairs,
    help="A value to record with the run. Can be repeated.",
)
