import os
import re
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import click

from warmset._cli.output import Result, pairs, reported, say, segment
from warmset._cli.placements import when_ready
from warmset._cli.runs import OUR_FAILURE
from warmset._errors import WarmsetError
from warmset._http import Hub


def _sidecar_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """What `patch` takes, and passes on to `hold`."""
    options = [
        click.option("--data", metavar="ALIAS=REF", multiple=True, callback=pairs, help="Sets WARMSET_DATA_<ALIAS>."),
        click.option("--experiment", metavar="TEAM/NAME", help="Use its bindings, and record the run under it."),
        click.option("--cluster", metavar="NAME", help="[default: the experiment's, else WARMSET_CLUSTER]"),
        click.option("--param", "params", metavar="KEY=VALUE", multiple=True, callback=pairs, help="Recorded."),
        click.option("--key", help="Pods with one key join one run. A Job's pods need none."),
        click.option(
            "--links", metavar="DIR", default="/warmset", show_default=True, help="Holds a link for each alias."
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.group()
def k8s() -> None:
    """Manifests for Kubernetes. Pipe them to `kubectl apply -f -`."""


@k8s.command()
@click.argument("cache")
@click.option("-n", "--namespace", default="default", show_default=True)
@click.option("--cluster", metavar="NAME", help="If several clusters mount it.")
@reported
def volume(cache: str, namespace: str, cluster: str | None) -> Result:
    """Print the PersistentVolume and claim for a cache."""
    from warmset import _kubernetes

    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", namespace):
        raise click.BadParameter("use up to 63 lower-case letters, digits and dashes.", param_hint="--namespace")
    found = Hub().get(f"caches/{segment(cache)}/")
    if not (mounts := [m for m in found["mounts"] if not cluster or m["cluster"].lower() == cluster.lower()]):
        raise WarmsetError(f"Cluster {cluster} does not mount cache {cache}. See `warmset cache ls`.", "not_found")
    return _printed(_kubernetes.volume(found, mounts[0], namespace))


@k8s.command()
@click.argument("manifest", type=click.File("rb"))
@_sidecar_options
@click.option("--image", required=True, envvar="WARMSET_IMAGE", help="One with this command. [default: WARMSET_IMAGE]")
@click.option("--secret", default="warmset-token", show_default=True, help="The Secret whose key `token` has one.")
@click.option("--url", help="The hub, as pods reach it. [default: as this machine does]")
@click.option("--wait", is_flag=True, help="Print it only once the data is ready, so that no GPU waits for it.")
@reported
def patch(
    manifest: BinaryIO,
    data: dict[str, str],
    experiment: str | None,
    cluster: str | None,
    params: dict[str, str],
    url: str | None,
    wait: bool,
    **options: Any,
) -> Result:
    """Print a Job or Pod so that it waits for its data, mounts it and holds it. Warming starts now.

    MANIFEST is a file, or - for standard input. Any object with a pod template will do.
    """
    from warmset import _kubernetes, _manifests

    documents = _manifests.load(manifest.read(), manifest.name)
    if not (pods := list(_kubernetes.pods_in(documents))):
        raise WarmsetError(f"{manifest.name} describes no pod. Give a Job, a Pod or the like.", "invalid_manifest")
    if not options["links"].startswith("/") or not (links := options.pop("links").rstrip("/")):
        raise click.BadParameter("give an absolute folder, other than /.", param_hint="--links")
    hub = Hub()
    placed = _warmed(hub, data, experiment, cluster)
    cluster = next(iter(placed.values()))["cluster"]
    mounts = {c["name"]: m["folder"] for c in hub.rows("caches/") for m in c["mounts"] if m["cluster"] == cluster}
    arguments = [f"--cluster={cluster}", *([f"--experiment={experiment}"] if experiment else [])]
    arguments += [f"--{flag}={k}={v}" for flag, given in (("data", data), ("param", params)) for k, v in given.items()]
    options |= {"url": url or hub.settings.url, "links": links, "arguments": arguments, "mounts": mounts}
    for kind, pod in pods:
        _kubernetes.patch(kind, pod, _kubernetes.Sidecar(aliases=list(placed), **options))
    for placement in placed.values() if wait else ():
        when_ready(hub, placement)
    return _printed(documents)


@k8s.command()
@_sidecar_options
@reported
def hold(links: str, **request: Any) -> Result:
    """The sidecar: wait for the data, link to it, and hold it until stopped."""
    from warmset._kubernetes import READY
    from warmset._lease import Lease

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    os.makedirs(links, exist_ok=True)
    lease = Lease(Hub(), command=(), **request)
    exit_code: int | None = OUR_FAILURE
    try:
        folders = lease.folders()
        for alias, folder in folders.items():
            os.symlink(folder, new := Path(links, f".{alias}.{lease.node}"))
            new.replace(Path(links, alias))
        exit_code = None  # How the pod's own containers end cannot be seen from here.
        Path(links, READY).touch()
        say(f"Run {lease.run_id} holds " + ", ".join(item["ref"] for item in lease.inputs.values()) + ".")
        while True:
            signal.pause()
    except SystemExit:
        if exit_code:
            raise
    finally:
        lease.finish(exit_code)
    return Result({"id": lease.run_id, "data": folders}, [])


def _warmed(hub: Hub, data: dict[str, str], experiment: str | None, cluster: str | None) -> dict[str, Any]:
    from warmset._lease import variable_of

    rows = hub.rows("experiments/") if experiment else ()
    bound: Any = next(
        (row for row in rows if row["name"].lower() == str(experiment).lower()), {"data": {}, "cluster": None}
    )
    refs = {a: ref for a, ref in bound["data"].items() if variable_of(a) not in map(variable_of, data)} | data
    if not refs or not all(re.fullmatch(r"[A-Za-z0-9][\w-]{0,63}", alias, re.ASCII) for alias in refs):
        raise click.UsageError(
            "give --data ALIAS=REF, with letters, digits and dashes in ALIAS, or a bound --experiment."
        )
    cluster = cluster or bound["cluster"] or hub.settings.cluster
    return {alias: hub.post("placements/", ref=ref, cluster=cluster) for alias, ref in refs.items()}


def _printed(documents: list[Any]) -> Result:
    from warmset import _manifests

    whole = documents[0] if len(documents) == 1 else {"apiVersion": "v1", "kind": "List", "items": documents}
    return Result(whole, _manifests.dump(documents).splitlines())


COMMANDS = [k8s]
