"""The `warmset` command."""

import click

from warmset._cli import (
    audit,
    caches,
    datasets,
    evictions,
    mount,
    people,
    placements,
    runs,
    sources,
    subsets,
    teams,
    usage,
    webhooks,
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="warmset")
def main() -> None:
    """Datasets, cached once beside your cluster.

    It finds the hub by WARMSET_URL, WARMSET_TOKEN and WARMSET_CLUSTER, else by what `warmset login` saved.
    """


for _module in (
    audit,
    caches,
    datasets,
    evictions,
    mount,
    people,
    placements,
    runs,
    sources,
    subsets,
    teams,
    usage,
    webhooks,
):
    for _command in _module.COMMANDS:
        main.add_command(_command)
