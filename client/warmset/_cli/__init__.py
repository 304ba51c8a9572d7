"""The `warmset` command."""

from importlib import import_module

import click

# Each is imported only if the command is in none before it, so those that must start quickly come first.
_SUBJECTS = (
    "placements runs mount datasets imports subsets evictions lineage planning slurm kubernetes "
    "audit caches people sources teams usage webhooks"
)


class _Commands(click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for subject in _SUBJECTS.split():
            if cmd_name not in self.commands:
                self.commands.update({c.name: c for c in import_module(f"{__name__}.{subject}").COMMANDS})
        return self.commands.get(cmd_name)

    def list_commands(self, ctx: click.Context) -> list[str]:
        self.get_command(ctx, "")
        return super().list_commands(ctx)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="warmset")
def main() -> None:
    """Datasets, cached once beside your cluster.

    It finds the hub by WARMSET_URL, WARMSET_TOKEN and WARMSET_CLUSTER, else by what `warmset login` saved.
    """
