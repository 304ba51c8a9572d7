"""Commands that pin, evict and verify cached versions."""

from collections.abc import Iterator
from typing import Any

import click

from warmset import _text
from warmset._cli import complete
from warmset._cli.output import CommandClient, Result, local_time, prints_result, table
from warmset._cli.states import shown_state
from warmset._cli.where import where_options
from warmset._waiting import kept_files_note


@click.command()
@click.argument("ref", shell_complete=complete.refs)
@where_options
@click.option("--reason", help="Why it is pinned. Others can see this.")
@click.option("--until", metavar="DATE", help="When the pin ends: a date such as 2031-03-03, or a duration such as 7d.")
@prints_result
def pin(ref: str, **options: Any) -> Result:
    """Cache a version, and protect it from eviction.

    \b
    Example:
      warmset pin vision/pets@v3 --reason "Paper deadline" --until 7d
    """
    placement = CommandClient().pin(ref, **options)
    state = shown_state(placement.state, placement.cache_down)
    return Result(placement, [f"{placement.ref} is pinned on cache {placement.cache}, and {state}."])


@click.command()
@click.argument("ref", shell_complete=complete.refs)
@where_options
@prints_result
def unpin(ref: str, cluster: str | None, cache: str | None) -> Result:
    """Remove your pin from a version.

    \b
    Example:
      warmset unpin vision/pets@v3
    """
    placement = CommandClient().unpin(ref, cluster=cluster, cache=cache)
    others = ", ".join(other.user for other in placement.pins)
    return Result(placement, [f"Unpinned {placement.ref}." + (f" It is still pinned by {others}." if others else "")])


@click.command()
@click.argument("ref", shell_complete=complete.refs)
@where_options
@click.option(
    "--force",
    is_flag=True,
    help="Evict it even if it is pinned or the last copy. An administrator can also evict a version that is in use.",
)
@click.option("--packs", is_flag=True, help="Remove only its packs, and keep the plain files.")
@prints_result
def evict(ref: str, cluster: str | None, cache: str | None, force: bool, packs: bool) -> Result:
    """Remove a version from a cache.

    This also removes the files kept from a failed fill. The version stays in the catalog, and can be cached again.

    \b
    Example:
      warmset evict vision/pets@v3 --cluster dgx
    """
    result = CommandClient().evict(ref, cluster=cluster, cache=cache, force=force, packs=packs)
    return Result(result, [f"Evicted {'the packs of ' * packs}{result.ref} from cache {result.cache}."])


@click.command()
@click.argument("ref", shell_complete=complete.refs)
@where_options
@prints_result
def cancel(ref: str, cluster: str | None, cache: str | None) -> Result:
    """Stop caching a version.

    Downloads in progress get a few seconds to finish. The files fetched so far are kept for a while, and `warm`
    resumes from them.

    \b
    Example:
      warmset cancel vision/pets@v3
    """
    placement = CommandClient().cancel(ref, cluster=cluster, cache=cache)
    done = f"Cancelled the fill of {placement.ref} on cache {placement.cache}.{kept_files_note(placement.to_dict())}"
    return Result(placement, done.splitlines())


@click.command()
@click.argument("ref", shell_complete=complete.refs)
@where_options
@click.option("--repair", is_flag=True, help="Fetch damaged files again, and repair every version that shares them.")
@prints_result
def verify(ref: str, cluster: str | None, cache: str | None, repair: bool) -> Result:
    """Check a cached version for damaged files.

    It exits with 1 if any damage remains.

    \b
    Example:
      warmset verify vision/pets@v3 --repair
    """
    found = CommandClient().verify(ref, cluster=cluster, cache=cache, repair=repair)
    lines = [f"repaired: {path}" for path in found.repaired] + [f"damaged: {path}" for path in found.damaged]
    lines += [f"repaired: {_text.count(found.repaired_packs, 'pack')}"] if found.repaired_packs else []
    lines += found.advice.splitlines()
    if not found.complete:
        lines.append("The check stopped at that many. Evict the version and warm it again.")
    elif found.damaged or found.damaged_packs:
        counts = {"damaged file": len(found.damaged), "damaged pack": found.damaged_packs}
        lines.append(f"{found.ref} has {' and '.join(_text.count(n, noun) for noun, n in counts.items() if n)}.")
        lines += [] if repair else [f"To repair it: warmset verify {found.ref} --cache {found.cache} --repair"]
    else:
        lines.append(f"{found.ref} is sound on cache {found.cache}: {_text.count(found.files, 'file')}.")
    return Result(found, lines, 1 if found.damaged or found.damaged_packs or not found.complete else 0)


@click.command()
@click.argument("ref", shell_complete=complete.refs)
@prints_result
def keep(ref: str) -> Result:
    """Copy a version into the hub's own store.

    Afterwards the version can be cached even if its source changes or disappears.

    \b
    Example:
      warmset keep vision/pets@v3
    """
    kept = CommandClient().keep(ref)
    return Result(kept, [f"{kept.ref} is in the store: {_text.count(kept.files, 'file')}, {_text.size(kept.bytes)}."])


def plan_lines(plan: dict[str, Any], evict: str) -> Iterator[str]:
    rows = [[evict, row["ref"], _text.size(row["frees_bytes"]), row["reason"]] for row in plan["evict"]]
    later = plan.get("later", [])
    rows += [
        ["later", row["ref"], _text.size(row["frees_bytes"]), f"from {local_time(row['at'])}: {row['reason']}"]
        for row in later
    ]
    rows += [["keep", row["ref"], None, row["reason"]] for row in plan["keep"] if not row.get("until")]
    yield from table(["PLAN", "VERSION", "FREES", "REASON"], rows)
    if later:
        yield (
            f"Later: {_text.count(len(later), 'version')}, "
            f"{_text.size(plan['later_frees_bytes'])}. A version stays if it is used, pinned or the last copy."
        )
    if over := plan.get("over_bytes"):
        yield f"What is in use, pinned or a last copy is {_text.size(over)} over the limit, and goes once released."
    if warning := plan.get("warning"):
        yield f"Warning: {warning}"


COMMANDS = [pin, unpin, evict, cancel, verify, keep]
