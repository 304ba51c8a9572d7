"""Commands that cache versions and show what is cached."""

import os
from collections.abc import Iterator
from typing import Any

import click

from warmset import _text
from warmset._cli import complete
from warmset._cli.evictions import plan_lines
from warmset._cli.output import CommandClient, Result, listing, local_time, print_message, prints_result
from warmset._cli.states import shown_state
from warmset._cli.where import cluster_option, where_options
from warmset._waiting import kept_files_note
from warmset.results import LeftPath, ListedPlacement, Packs, Placement, SeedReport, WarmPlan


@click.command()
@click.argument("ref", shell_complete=complete.refs)
@where_options
@click.option("--wait", is_flag=True, help="Wait until the version is ready.")
@click.option(
    "--seed",
    metavar="DIR",
    help="A copy of the data that the cache's workers can read. Only what it lacks is fetched.",
    shell_complete=complete.paths,
)
@click.option("--move", is_flag=True, help="Move the seed's files instead of copying them. For administrators.")
@click.option("--packed", is_flag=True, help="Also keep its small files as packs, which are faster to read over NFS.")
@click.option("--dry-run", is_flag=True, help="Only show what it would fetch and evict.")
@prints_result
def warm(ref: str, wait: bool, dry_run: bool, **options: Any) -> Result:
    """Cache a version on a cluster.

    \b
    Examples:
      warmset warm vision/pets@gold --cluster dgx --wait
      warmset warm vision/pets@gold --packed --wait
      warmset warm vision/pets@gold --seed /mnt/filer/pets --dry-run
    """
    if options["move"] and not options["seed"]:
        raise click.UsageError("--move goes with --seed.")
    if dry_run:
        plan = CommandClient().warm(ref, dry_run=True, **options)
        lines = [_plan_headline(plan), *_seed_lines(plan.seed, plan.to_fetch_bytes, planned=True)]
        if plan.packs_bytes is not None:
            lines.append(f"Its packs would take another {_text.size(plan.packs_bytes)}.")
        return Result(plan, [*lines, *plan.obstacle.splitlines(), *plan_lines(plan.to_dict(), "evict")])
    placement = CommandClient().warm(ref, wait=wait, **options)
    state = f"{placement.ref} is {shown_state(placement.state, placement.cache_down)} on cache {placement.cache}"
    if placement.cache_down:
        return Result(placement, [f"{state}. See why with `warmset cache ls`."])
    if placement.state != "ready":
        return Result(placement, [f"{state}. Follow it with `warmset status`, or add --wait."])
    fetched = f"fetched {_share(placement.fetched_bytes, placement.bytes)}"
    seed_lines = _seed_lines(placement.seed if options["seed"] else None, placement.fetched_bytes, planned=False)
    return Result(
        placement, [*seed_lines, *_packs_lines(placement.packs), f"{state} ({fetched}):", os.fspath(placement)]
    )


@click.command()
@click.argument("dataset", shell_complete=complete.datasets)
@click.argument("setting", metavar="[on|off]", type=click.Choice(["on", "off"]), required=False)
@prints_result
def packing(dataset: str, setting: str | None) -> Result:
    """Show or set whether a dataset is cached with packs.

    With packing on, every warm and run of the dataset acts like `warm --packed`.

    \b
    Example:
      warmset packing vision/pets on
    """
    found = CommandClient().packing(dataset, None if setting is None else setting == "on")
    effects = {
        "on": " A cached version gets its packs at its next warm or run.",
        "off": " Existing packs stay. To remove them: warmset evict REF --packs",
    }
    return Result(
        found, [f"Packing is {'on' if found.packed else 'off'} for {found.dataset}.{effects.get(setting or '', '')}"]
    )


@click.command()
@click.argument("ref", shell_complete=complete.refs)
@click.argument("copies", type=click.IntRange(1))
@cluster_option
@click.option("--wait", is_flag=True, help="Wait until all copies are ready.")
@prints_result
def replicate(ref: str, copies: int, cluster: str | None, wait: bool) -> Result:
    """Cache a version on several caches of one cluster.

    New runs are spread over the copies, which helps when many nodes read one version.

    \b
    Example:
      warmset replicate vision/pets@v3 2 --cluster dgx
    """
    found = CommandClient().replicate(ref, copies, cluster=cluster, wait=wait)
    return Result(found, [f"{each.ref} is {_state(each)} on cache {each.cache}." for each in found])


@click.command()
@click.argument("ref", shell_complete=complete.refs)
@where_options
@prints_result
def path(ref: str, cluster: str | None, cache: str | None) -> Result:
    """Print the folder of a cached version.

    This counts as a use of the version, but takes no lease, so the version can still be evicted.

    \b
    Example:
      warmset path vision/pets@gold
    """
    placement = CommandClient().path(ref, cluster=cluster, cache=cache)
    if placement.cache_down:
        print_message(f"Warning: cache {placement.cache} is down, so this folder may be unavailable.")
    return Result(placement, [os.fspath(placement)])


@click.command()
@click.argument("ref", required=False, shell_complete=complete.refs)
@click.option("--cluster", metavar="NAME", help="Only show this cluster's caches.", shell_complete=complete.clusters)
@click.option("--cache", metavar="NAME", help="Only show this cache.", shell_complete=complete.caches)
@prints_result
def status(ref: str | None, **only: Any) -> Result:
    """Show what is cached, where, and in what state.

    With REF, show only that version. A dataset's name, with no @, shows all of its versions.

    \b
    Examples:
      warmset status --cluster dgx
      warmset status vision/pets
      warmset status vision/pets@gold
    """
    columns = {
        "VERSION": lambda row: row.ref,
        "CACHE": lambda row: row.cache,
        "STATE": _state,
        "SIZE": lambda row: (f"{_text.size(row.part.bytes)} of " if row.part else "") + _text.size(row.bytes),
        "LAST USED": lambda row: local_time(row.last_used_at),
        "STAYS": _retention,
    }
    client = CommandClient()
    found, if_empty = client.status(ref, **only), "Nothing is cached. Try: warmset warm REF"
    if ref is not None and not found:
        version = client.version(ref).ref
        wanted = version if "@" in ref else version.partition("@")[0]
        if_empty = f"{wanted} is not cached{' there' if any(only.values()) else ''}. Try: warmset warm {wanted}"
    result = listing(found, columns, if_empty)
    notes = [f"{row.ref} on {row.cache}: {note}" for row in found if (note := _note(row.to_dict()))]
    return result._replace(lines=[*result.lines, *(line for note in notes for line in ["", *note.split("\n")])])


def _plan_headline(plan: WarmPlan) -> str:
    if plan.to_dict().get("state") == "filling":
        return f"{plan.ref} is already being filled on cache {plan.cache}. Warming it would only join that fill."
    return f"{plan.ref} would fetch {_share(plan.to_fetch_bytes, plan.bytes)}."


def _packs_lines(packs: Packs | None) -> list[str]:
    if not packs:
        return []
    if packs.error:
        return packs.error.detail.splitlines()
    if packs.state != "ready":
        return [f"Its packs are being {'evicted' if packs.state == 'removing' else 'built'}. See `warmset status`."]
    if not packs.files:
        return ["It has no file of up to 1 MiB, so there is nothing to pack."]
    return [f"Packed: {_text.count(packs.files, 'file')}, in another {_text.size(packs.bytes)}."]


def _share(fetched: int, size: int) -> str:
    """A fill can fetch more than the version's size, as when it needs a few members of a compressed tar file."""
    return f"{_text.size(fetched)} {'of' if fetched <= size else 'to make'} {_text.size(size)}"


def _seed_lines(seed: SeedReport | None, download: int, *, planned: bool) -> Iterator[str]:
    """Describe a seed's report. `download` is what the fill reads from its source, in bytes."""

    def amount(files: int, size: int) -> str:
        return f"{_text.count(files, 'file')}, {_text.size(size)}"

    if seed and (seed.taken_files or seed.cached_files or seed.fetched_files):
        taken, fetched, left = ("To take", "To fetch", "To leave") if planned else ("Taken", "Fetched", "Left")
        moved = f" ({seed.moved_files:,} by moving)" if seed.moved else ""
        yield f"{taken} from {seed.folder}: {amount(seed.taken_files, seed.taken_bytes)}{moved}"
        if seed.moved and (unmoved := seed.taken_files - seed.moved_files):
            yield f"Matched, but {'to stay' if planned else 'still'} in the folder: {_text.count(unmoved, 'file')}"
            yield from _named(seed.unmoved_paths, unmoved)
        if seed.cached_files:
            yield f"Already on the cache: {amount(seed.cached_files, seed.cached_bytes)}"
        is_same = _text.size(download) == _text.size(seed.fetched_bytes)
        cost = "" if is_same else f", which {'takes' if planned else 'took'} a download of {_text.size(download)}"
        yield f"{fetched}: {amount(seed.fetched_files, seed.fetched_bytes)}{cost}"
        yield f"{left} unused in the folder: {amount(seed.left_files, seed.left_bytes)}"
        yield from _named(seed.left_paths, seed.left_files)
    if seed and seed.note:
        yield seed.note


def _named(paths: list[LeftPath], total: int) -> Iterator[str]:
    yield from (f"  {each.path}: {each.reason}" for each in paths)
    if total > len(paths):
        yield f"  ... and {total - len(paths):,} more"


def _state(placement: Placement) -> str:
    if placement.error and placement.error.code == "cancelled":
        return "cancelled"
    if placement.available and (packs := placement.packs):
        return {"building": "ready, packing", "ready": "ready, packed" if packs.files else "ready"}.get(
            packs.state, "ready"
        )
    size = (placement.part or placement).bytes
    if placement.cache_down or placement.state != "filling" or not size or not placement.progress:
        return str(shown_state(placement.state, placement.cache_down))
    return f"filling {min(placement.progress.done_bytes / size, 1):.0%}"


def _retention(placement: ListedPlacement) -> str | None:
    """Return what keeps the placement in the cache, or when it goes stale."""
    if placement.pins:
        return "pinned by " + ", ".join(dict.fromkeys(pin.user for pin in placement.pins))
    if placement.may_go_early:
        return f"may go early: {placement.may_go_early}"
    return (
        "held: last copy" if placement.last_copy else placement.stale_at and f"until {local_time(placement.stale_at)}"
    )


def _note(placement: dict[str, Any]) -> str:
    """Return anything about the placement that needs attention, or ""."""
    packs = placement.get("packs") or {}
    if placement["damaged"] or packs.get("damaged"):
        what = "It is" if placement["damaged"] else "Its packs are"
        return f"{what} damaged. To repair it: warmset verify {placement['ref']} --cache {placement['cache']} --repair"
    failure, wait = (placement["error"] or {}).get("detail"), (placement["progress"] or {}).get("waiting_for")
    if failure:
        return f"{failure}{kept_files_note(placement)}"
    return str(wait or placement["hold"] or (packs.get("error") or {}).get("detail") or placement.get("advice", ""))


COMMANDS = [warm, packing, replicate, path, status]
