"""The `cache` commands."""

from collections.abc import Callable, Iterator
from typing import Any

import click

from warmset import _text
from warmset._cli import complete
from warmset._cli.advice import advise
from warmset._cli.evictions import plan_lines
from warmset._cli.output import Result, listing, local_time, print_message, prints_result
from warmset._client.base import absolute_address
from warmset._errors import WarmsetError, client_error
from warmset._http import Hub, url_segment
from warmset._waiting import change_access, poll, run_job


def export_options(command: Callable[..., Any]) -> Callable[..., Any]:
    nfs = click.option(
        "--nfs",
        metavar="HOST:/PATH",
        help="The NFS address at which ROOT/export is served. HOST:PORT:/PATH also works.",
    )
    mount = click.option(
        "--mount", metavar="DIR", help="The folder at which nodes mount the export. [default: ROOT/export]"
    )
    trusted = click.option(
        "--trusted/--untrusted",
        default=None,
        help="Whether everyone on an external cache's nodes may read private datasets that have no POSIX group.",
    )
    version = click.option(
        "--nfs-version",
        type=click.Choice(["3", "4", "4.0", "4.1", "4.2"]),
        help="The NFS version that nodes mount with. [default: 4, the newest that they speak]",
    )
    options = click.option("--nfs-options", metavar="LIST", help="More mount options for nodes, such as nconnect=8.")
    return nfs(version(options(mount(trusted(command)))))


@click.group()
def cache() -> None:
    """Add, inspect and maintain caches.

    A cache is a folder that the hub's workers write and a cluster's nodes read over NFS.

    \b
    Example:
      warmset cache ls
    """


@cache.command("add")
@click.argument("name")
@click.option(
    "--cluster", required=True, help="The cluster whose nodes read the cache.", shell_complete=complete.clusters
)
@click.option(
    "--root",
    metavar="DIR",
    required=True,
    help="The cache's folder, as the workers see it.",
    shell_complete=complete.paths,
)
@click.option("--capacity", metavar="SIZE", required=True, help="How much the cache may hold, such as 500GB or 1.5TiB.")
@export_options
@prints_result
def add_cache(root: str, **fields: Any) -> Result:
    """Add a cache to a cluster.

    Its folder can be on a mounted filer, a distributed file system or a local disk.

    \b
    Example:
      warmset cache add dgx-a --cluster dgx --root /srv/cache --capacity 2TB
    """
    hub = Hub()
    added = hub.post("caches/", root=absolute_address(root), **fields)
    found = _await_check(hub, added["cache"]["name"], added["job"])
    if found["health_detail"]:
        print_message(f"Warning: {found['health_detail']}")
    _warn_of_capacity(found)
    if found["external"] and not found["trusted"]:
        print_message(
            "Private datasets need a POSIX group here (warmset team set T --group GID), unless you add --trusted."
        )
    return Result(found, [f"Added cache {found['name']}.", *_mount_lines(found)])


@cache.command("set")
@click.argument("name", shell_complete=complete.caches)
@click.option("--capacity", metavar="SIZE", help="How much the cache may hold, such as 500GB or 1.5TiB.")
@click.option("--stale-after", metavar="DURATION", help="Evict versions that are unused for this long.")
@click.option(
    "--grace",
    metavar="DURATION",
    help="Do not evict versions used this recently to make room. Give a duration, or `auto`.",
)
@click.option("--high-watermark", metavar="PERCENT", help="Start evicting when the cache is this full.")
@click.option("--low-watermark", metavar="PERCENT", help="Stop evicting when the cache is down to this.")
@click.option(
    "--last-copy",
    type=click.Choice(["hold", "keep"]),
    help="What to do with a version that its source can no longer rebuild: `hold` leaves it in the cache, and `keep`"
    " saves it to the store and evicts it.",
)
@export_options
@click.option("--dry-run", is_flag=True, help="Only show what the new capacity or policy would evict, and when.")
@prints_result
def change_cache(name: str, dry_run: bool, **fields: Any) -> Result:
    """Change a cache's capacity, eviction policy or export.

    \b
    Examples:
      warmset cache set dgx-a --stale-after 7d --high-watermark 85%
      warmset cache set dgx-a --capacity 1TB --dry-run
    """
    if dry_run:
        policy = {key: value for key, value in fields.items() if value is not None}
        if policy.keys() & {"nfs", "nfs_version", "nfs_options", "mount", "trusted"}:
            raise click.UsageError("--dry-run tries out only the capacity and the policy. Leave out the other options.")
        return _prune(Hub(), name, dry_run=True, policy=policy)
    changed = Hub().send("PATCH", f"caches/{url_segment(name)}/", fields)
    _warn_of_capacity(changed)
    return Result(changed, [f"Changed cache {name}."])


@cache.command("ls")
@click.option("--mounts", is_flag=True, help="Also show the mount command and the fstab line for a node.")
@prints_result
def list_caches(mounts: bool) -> Result:
    """List caches, with their space and health.

    \b
    Example:
      warmset cache ls --mounts
    """
    columns = {
        "CACHE": lambda row: row["name"],
        "CLUSTER": lambda row: ",".join(mount["cluster"] for mount in row["mounts"]),
        "USED": lambda row: _text.size(row["used_bytes"]),
        "CAPACITY": lambda row: _text.size(row["capacity_bytes"]),
        "DISK FREE": lambda row: None if row.get("disk_free_bytes") is None else _text.size(row["disk_free_bytes"]),
        "INODES FREE": lambda row: None if row.get("disk_free_inodes") is None else f"{row['disk_free_inodes']:,}",
        "HEALTH": lambda row: row["health"] + (", draining" if row["draining"] else ""),
        "DIRECT READS": lambda row: "detected" if row["sees_reads"] else "not seen",
        "NFS": lambda row: ",".join(mount["nfs"] or "" for mount in row["mounts"]),
    }
    result = listing(Hub().rows("caches/"), columns, "No caches.")
    lines = [*result.lines, *(row["health_detail"] for row in result.value if row["health_detail"])]
    lines += [f"Warning: {row['capacity_warning']}" for row in result.value if row.get("capacity_warning")]
    lines += [
        f"Cache {row['name']} keeps {_text.size(row['kept_bytes'])} from failed fills, until it needs the room."
        for row in result.value
        if row.get("kept_bytes")
    ]
    if mounts:
        lines += [line for row in result.value for line in ("", *_mount_lines(row))]
    return result._replace(lines=lines)


@cache.command("check")
@click.argument("name", shell_complete=complete.caches)
@prints_result
def check_cache(name: str) -> Result:
    """Check that a cache can be read.

    This reads a file from the cache's disk and over NFS, and exits with 1 if either fails.

    \b
    Example:
      warmset cache check dgx-a
    """
    hub = Hub()
    found = _await_check(hub, name, hub.post(f"caches/{url_segment(name)}/check/"))
    if found["health"] != "ok":
        detail = found["health_detail"] or "It was not checked."
        raise client_error(
            f"The health of cache {name} is unknown. {detail}" if found["health"] == "unknown" else detail
        )
    _warn_of_capacity(found)
    return Result(found, [f"Cache {name} is ok."])


@cache.command("restore-marker")
@click.argument("name", shell_complete=complete.caches)
@prints_result
def restore_marker(name: str) -> Result:
    """Write a cache's lost marker file again.

    The marker identifies the volume. It is written only if the volume holds that cache's files.

    \b
    Example:
      warmset cache restore-marker dgx-a
    """
    hub = Hub()
    run_job(hub, f"caches/{url_segment(name)}/marker/", f"Looking at {name}")
    found = hub.get(f"caches/{url_segment(name)}/")
    return Result(
        found,
        [f"Cache {name} has its marker, and its health is {found['health']}.", *found["health_detail"].splitlines()],
    )


@cache.command("prune")
@click.argument("name", shell_complete=complete.caches)
@click.option("--dry-run", is_flag=True, help="Only show the plan.")
@prints_result
def prune(name: str, dry_run: bool) -> Result:
    """Apply the eviction policy now, and repair the disk.

    \b
    Example:
      warmset cache prune dgx-a --dry-run
    """
    return _prune(Hub(), name, dry_run=dry_run)


@cache.command("drain")
@click.argument("name", shell_complete=complete.caches)
@click.option("--undo", is_flag=True, help="Stop draining, so that the cache takes new versions again.")
@prints_result
def drain(name: str, undo: bool) -> Result:
    """Empty a cache before removing it.

    The cache takes no new versions, and evicts each version as soon as nothing holds it.

    \b
    Example:
      warmset cache drain dgx-a
    """
    hub = Hub()
    changed = hub.send("PATCH", f"caches/{url_segment(name)}/", {"draining": not undo})
    return Result(changed, [f"Cache {name} takes versions again."]) if undo else _prune(hub, name, dry_run=False)


@cache.command("rm")
@click.argument("name", shell_complete=complete.caches)
@click.option(
    "--force", is_flag=True, help="Remove it even if it still holds versions. Use this when its volume is lost."
)
@prints_result
def remove(name: str, force: bool) -> Result:
    """Remove a cache that has been drained.

    \b
    Example:
      warmset cache rm dgx-a
    """
    Hub().send("DELETE", f"caches/{url_segment(name)}/?force={force}")
    return Result({"name": name}, [f"Removed cache {name}."])


@cache.command("quota")
@click.argument("name", shell_complete=complete.caches)
@click.argument("change", metavar="[TEAM SIZE]", nargs=2, required=False, shell_complete=complete.teams)
@click.option("--dry-run", is_flag=True, help="Only show what the quota would evict, and when.")
@prints_result
def quota(name: str, change: tuple[str, str] | None, dry_run: bool) -> Result:
    """List a cache's quotas, or set a team's quota.

    The size `none` removes the team's quota.

    \b
    Examples:
      warmset cache quota dgx-a vision 2TB --dry-run
      warmset cache quota dgx-a vision 2TB
    """
    if dry_run:
        if not change:
            raise click.UsageError("--dry-run needs a team and a size.")
        return _prune(Hub(), name, dry_run=True, quota={"team": change[0], "size": change[1]})
    hub, route = Hub(), f"caches/{url_segment(name)}/quotas/"
    if change:
        hub.post(route, team=change[0], size=change[1])
    return listing(
        hub.rows(route), {"TEAM": lambda row: row["team"], "QUOTA": lambda row: _text.size(row["bytes"])}, "No quotas."
    )


@cache.command("route")
@click.argument("name", shell_complete=complete.caches)
@click.option(
    "--from",
    "peer",
    metavar="CACHE",
    help="A cache to copy from, because it is nearer than the lake.",
    shell_complete=complete.caches,
)
@click.option(
    "--folder", metavar="DIR", help="Where NAME's workers see the other cache's export. [default: where its nodes do]"
)
@click.option(
    "--nodes", metavar="CIDR", multiple=True, help="The addresses of NAME's workers, if the other cache is managed."
)
@click.option("--remove", is_flag=True, help="Stop filling from the cache given with --from.")
@prints_result
def route(name: str, peer: str | None, remove: bool, **fields: Any) -> Result:
    """List or change the caches that a cache fills from.

    \b
    Example:
      warmset cache route berlin-a --from dgx-a --folder /mnt/dgx-a
    """
    hub, routes = Hub(), f"caches/{url_segment(name)}/routes/"
    if peer:
        change_access(hub, "DELETE" if remove else "PUT", f"{routes}{url_segment(peer)}/", None if remove else fields)
    elif remove or any(fields.values()):
        raise click.UsageError("Name the other cache with --from.")
    columns = {
        "FROM": lambda row: row["peer"],
        "AT": lambda row: row["folder"],
        "NODES": lambda row: ",".join(row["nodes"]),
    }
    return listing(hub.rows(routes), columns, f"Cache {name} fills only from sources.")


@cache.command("history")
@click.argument("name", shell_complete=complete.caches)
@prints_result
def history(name: str) -> Result:
    """List a cache's last 100 evictions, with their reasons.

    \b
    Example:
      warmset cache history dgx-a
    """
    columns = {
        "EVICTED": lambda row: local_time(row["created_at"]),
        "VERSION": lambda row: row["ref"],
        "FREED": lambda row: _text.size(row["freed_bytes"]),
        "REASON": lambda row: row["reason"],
    }
    return listing(Hub().get(f"caches/{url_segment(name)}/evictions/")["results"], columns, "Nothing was evicted.")


def _prune(hub: Hub, name: str, *, dry_run: bool, **changes: Any) -> Result:
    label = f"Planning for {name}" if dry_run else f"Pruning {name}"
    plan = run_job(hub, f"caches/{url_segment(name)}/prune/", label, dry_run=dry_run, **changes)
    later = f" now, and {_text.size(plan['later_frees_bytes'])} goes later" if plan.get("later") else ""
    total = f"{'Would free' if dry_run else 'Freed'} {_text.size(plan['frees_bytes'])}{later}."
    return Result(plan, [*plan_lines(plan, "evict"), total])


def _warn_of_capacity(found: dict[str, Any]) -> None:
    if found.get("capacity_warning"):
        print_message(f"Warning: {found['capacity_warning']}")


def _await_check(hub: Hub, name: str, job: dict[str, Any]) -> dict[str, Any]:
    """Wait for a health check and return the cache. A new site has no worker yet, so do not wait for one."""
    job = next(j for j in poll(hub, f"jobs/{job['id']}/", job) if j["finished_at"] or j["progress"]["waiting_for"])
    if job["error"]:
        raise WarmsetError(job["error"]["detail"], job["error"]["code"])
    found: dict[str, Any] = hub.get(f"caches/{url_segment(name)}/")
    return (
        found if job["finished_at"] else {**found, "health": "unknown", "health_detail": job["progress"]["waiting_for"]}
    )


def _mount_lines(found: dict[str, Any]) -> Iterator[str]:
    for mount in found["mounts"]:
        if mount["command"]:
            yield f"To mount cache {found['name']} on a node of cluster {mount['cluster']}:"
            yield f"  {mount['command']}"
            yield "Or in /etc/fstab:"
            yield f"  {mount['fstab']}"
        else:
            yield f"Cache {found['name']} has no NFS export: only machines that see {mount['folder']} can read it."


cache.add_command(advise)
COMMANDS = [cache]
