import shlex
import shutil
import sys
from typing import Any

import click

from warmset._cli.output import complain, pairs, say
from warmset._cli.runs import OUR_FAILURE
from warmset._errors import WarmsetError
from warmset._http import Hub


@click.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@click.option("--data", metavar="ALIAS=REF", multiple=True, callback=pairs, help="Sets WARMSET_DATA_<ALIAS>.")
@click.option("--experiment", metavar="TEAM/NAME", help="Use its bindings, and record the run under it.")
@click.option("--like", metavar="RUN", type=int, help="Use that run's exact inputs.")
@click.option("--cluster", help="warmset's, not Slurm's. [default: the experiment's, else WARMSET_CLUSTER]")
@click.option("--param", "params", metavar="KEY=VALUE", multiple=True, callback=pairs, help="Recorded with the run.")
@click.option("--lease", metavar="DURATION", default="3d", show_default=True, help="How long it may be pending.")
@click.option("--stage-with", metavar="OPTIONS", envvar="WARMSET_STAGE_WITH", help="For sbatch, for the small jobs.")
@click.help_option("--help")
@click.argument("words", metavar="[SBATCH OPTIONS] SCRIPT [ARGUMENTS]", nargs=-1, required=True, type=click.UNPROCESSED)
def sbatch(words: tuple[str, ...], stage_with: str | None, **request: Any) -> None:
    """Submit a Slurm script so that it starts only once its data is cached, and holds it until the end.

    warmset's options come first. A small job stages the data, and another lets it go.
    """
    from warmset import _sbatch
    from warmset._lease import Lease

    try:
        helper_options = shlex.split(stage_with or "")
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--stage-with") from None
    lease = None
    try:
        if not shutil.which("sbatch"):
            raise WarmsetError("Slurm's sbatch is not on PATH. Run this on a login node.", "no_slurm")
        script = _sbatch.script_in(words)
        lease = Lease(Hub(), command=["sbatch", *words], alone=True, **request)
        job, code = _sbatch.submit(script, lease.started, helper_options, say)
    except (WarmsetError, OSError) as error:
        complain(error)
        if lease:
            lease.finish(OUR_FAILURE)
        sys.exit(1)
    click.echo(job if "--parsable" in script.options else f"Submitted batch job {job}")
    sys.exit(code)


sbatch.add_help_option = False  # With -h as ours, sbatch's -pshort would be taken apart.
COMMANDS = [sbatch]
