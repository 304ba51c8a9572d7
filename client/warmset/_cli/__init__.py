"""The `warmset` command."""

from importlib import import_module

import click

_SUBJECTS = "audit caches datasets evictions mount people placements runs sources subsets teams usage webhooks"


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="warmset")
def main() -> None:
    """Datasets, cached once beside your cluster.

    It finds the hub by WARMSET_URL, WARMSET_TOKEN and WARMSET_CLUSTER, else by what `warmset login` saved.
    """


for _subject in _SUBJECTS.split():
    for _command in import_module(f"{__name__}.{_subject}").COMMANDS:
        main.add_command(_command)
