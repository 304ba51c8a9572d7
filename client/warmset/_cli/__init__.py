"""The `warmset` command."""

import os
from importlib import import_module

import click

from warmset._errors import client_error

# The sections of `warmset --help`.
SECTIONS = {
    "Find datasets": "ls versions files get diff card lineage",
    "Create and change datasets": "push import subset split tag keep follows unfollow delete",
    "Mend mistakes": "untag revert undelete rename",
    "Cache data on a cluster": "warm status path where pin unpin rule packing replicate cancel evict verify",
    "Run jobs": "run runs end publish bind experiment sweep mount sbatch k8s",
    "Manage access": "login token s3-keys share unshare user team grant revoke",
    "Administer the hub": "source cluster cache webhook usage report price audit",
}
# These are imported in order until the command is found, so the commands that must start quickly come first.
_MODULES = (
    "placements runs mount datasets push get imports subsets curation evictions lineage planning slurm kubernetes "
    "audit caches clusters experiments people s3_keys sources teams usage reports webhooks"
)


class _Commands(click.Group):
    """Imports commands on demand, and lists them by section."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for module in _MODULES.split():
            if cmd_name not in self.commands:
                self.commands.update({c.name: c for c in import_module(f"{__name__}.{module}").COMMANDS})
        return self.commands.get(cmd_name)

    def invoke(self, ctx: click.Context) -> object:
        wants_json = "--json" in ctx.args
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            # After `run` or `sbatch`, which have no such option, `--json` belongs to the user's program.
            if wants_json and error.ctx and any(param.name == "as_json" for param in error.ctx.command.params):
                from warmset._cli.output import print_error_as_json

                print_error_as_json(client_error(error.format_message(), "invalid_usage"))
            raise

    def list_commands(self, ctx: click.Context) -> list[str]:
        self.get_command(ctx, "")  # No command has this name, so every module is imported.
        return super().list_commands(ctx)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for title, names in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(n.ljust(width), self.commands[n].get_short_help_str(200)) for n in names.split()])


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Run `warmset COMMAND --help` for a command's options and an example.",
)
@click.version_option(package_name="warmset")
def main() -> None:
    """Version your datasets, and cache them next to the clusters that read them.

    The hub, your token and your cluster come from WARMSET_URL, WARMSET_TOKEN and WARMSET_CLUSTER, or else from what
    `warmset login` saved. A REF names a version: team/name for the latest, team/name@v3 or team/name@TAG.

    \b
    Example:
      warmset run --data train=vision/pets@gold -- python train.py
    """


if "_WARMSET_COMPLETE" in os.environ:  # A shell is asking click for completions.
    import_module(f"{__name__}.bash")
