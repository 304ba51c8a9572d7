from collections.abc import Callable, Iterator
from typing import Any

import click

from warmset import _text
from warmset._cli.evictions import plan_lines
from warmset._cli.output import Result, listing, reported, say, segment, when
from warmset._cli.sources import address
from warmset._errors import WarmsetError
from warmset._http import Hub
from warmset._waiting import in_force, polling, run_job


def export_options(command: Callable[..., Any]) -> Callable[..., Any]:
    nfs = click.option("--nfs", metavar="HOST:/PATH", help="Where ROOT/export is served; HOST:PORT:/PATH also works.")
    mount = click.option("--mount", metavar="DIR", help="Where nodes mount that. [default: ROOT/export]")
    trusted = click.option(
        "--trusted/--untrusted",
        default=None,
        help="Whether anybody on an external cache's nodes may read private datasets that have no POSIX group.",
    )
    return nfs(mount(trusted(command)))


@click.group()
def cluster() -> None:
    """Groups of compute nodes."""


@cluster.command("add")
@click.argument("name")
@reported
def add_cluster(name: str) -> Result:
    """Add a cluster."""
    following = f"warmset cache add NAME --cluster {name} --root DIR --capacity SIZE"
    return Result(Hub().post("clusters/", name=name), [f"Added cluster {name}. Next: {following}"])


@cluster.command("ls")
@reported
def list_clusters() -> Result:
    """List clusters."""
    return listing(Hub().rows("clusters/"), {"CLUSTER": lambda row: row["name"]}, "No clusters.")


@click.group()
def cache() -> None:
    """Folders that workers write and nodes read over NFS."""


@cache.command("add")
@click.argument("name")
@click.option("--cluster", required=True)
@click.option("--root", metavar="DIR", required=True, help="Its folder, as the workers see it.")
@click.option("--capacity", metavar="SIZE", required=True, help="Such as 500GB or 1.5TiB.")
@export_options
@reported
def add_cache(root: str, **fields: Any) -> Result:
    """Add a cache on a mounted filer, a distributed file system or a local disk."""
    hub = Hub()
    added = hub.post("caches/", root=address(root), **fields)
    found = _after_check(hub, added["cache"]["name"], added["job"])
    if found["health_detail"]:
        say(f"Warning: {found['health_detail']}")
    if found["external"] and not found["trusted"]:
        say("Private datasets need a POSIX group here (warmset team set T --group GID), unless you add --trusted.")
    return Result(found, [f"Added cache {found['name']}.", *_mount_lines(found)])


@cache.command("set")
@click.argument("name")
@click.option("--capacity", metavar="SIZE")
@click.option("--stale-after", metavar="DURATION", help="Evict what is unused for this long.")
@click.option("--grace", metavar="DURATION", help="Never evict for room what was used this recently. Or `auto`.")
@click.option("--high-watermark", metavar="PERCENT", help="Above this, evict ...")
@click.option("--low-watermark", metavar="PERCENT", help="... down to this.")
@click.option(
    "--last-copy", type=click.Choice(["hold", "keep"]), help="Hold a last copy, or save it to the store and evict it."
)
@export_options
@reported
def change_cache(name: str, **fields: Any) -> Result:
    """Change a cache."""
    return Result(Hub().send("PATCH", f"caches/{segment(name)}/", fields), [f"Changed cache {name}."])


@cache.command("ls")
@click.option("--mounts", is_flag=True, help="Also show the mount command and the fstab line for a node.")
@reported
def list_caches(mounts: bool) -> Result:
    """List caches, with their space and health."""
    columns = {
        "CACHE": lambda row: row["name"],
        "CLUSTER": lambda row: ",".join(mount["cluster"] for mount in row["mounts"]),
        "USED": lambda row: _text.size(row["used_bytes"]),
        "CAPACITY": lambda row: _text.size(row["capacity_bytes"]),
        "HEALTH": lambda row: row["health"] + (", draining" if row["draining"] else ""),
        "DIRECT READS": lambda row: "count" if row["sees_reads"] else "not seen",
        "NFS": lambda row: ",".join(mount["nfs"] or "" for mount in row["mounts"]),
    }
    result = listing(Hub().rows("caches/"), columns, "No caches.")
    lines = [*result.lines, *(row["health_detail"] for row in result.value if row["health_detail"])]
    lines += [
        f"Cache {row['name']} keeps {_text.size(row['kept_bytes'])} from failed fills, until it needs the room."
        for row in result.value
        if row.get("kept_bytes")
    ]
    if mounts:
        lines += [line for row in result.value for line in ("", *_mount_lines(row))]
    return result._replace(lines=lines)


@cache.command("check")
@click.argument("name")
@reported
def check_cache(name: str) -> Result:
    """Read a file from a cache now, from its disk and over NFS. Exits 1 unless that works."""
    hub = Hub()
    found = _after_check(hub, name, hub.post(f"caches/{segment(name)}/check/"))
    if found["health"] != "ok":
        raise WarmsetError(found["health_detail"] or f"Cache {name} was not checked.")
    return Result(found, [f"Cache {name} is ok."])


@cache.command("restore-marker")
@click.argument("name")
@reported
def restore_marker(name: str) -> Result:
    """Write a cache's lost marker file again, if the volume holds that cache's files."""
    hub = Hub()
    run_job(hub, f"caches/{segment(name)}/marker/", f"Looking at {name}")
    found = hub.get(f"caches/{segment(name)}/")
    return Result(
        found,
        [f"Cache {name} has its marker, and its health is {found['health']}.", *found["health_detail"].splitlines()],
    )


@cache.command("prune")
@click.argument("name")
@click.option("--dry-run", is_flag=True, help="Only show the plan.")
@reported
def prune(name: str, dry_run: bool) -> Result:
    """Apply a cache's policy now, and mend its disk."""
    return _prune(Hub(), name, dry_run=dry_run)


@cache.command("drain")
@click.argument("name")
@click.option("--undo", is_flag=True, help="Let it take versions again.")
@reported
def drain(name: str, undo: bool) -> Result:
    """Take no new versions, and evict each that is there as soon as nothing holds it."""
    hub = Hub()
    changed = hub.send("PATCH", f"caches/{segment(name)}/", {"draining": not undo})
    return Result(changed, [f"Cache {name} takes versions again."]) if undo else _prune(hub, name, dry_run=False)


@cache.command("rm")
@click.argument("name")
@click.option("--force", is_flag=True, help="Forget what it holds, for a volume that is lost for good.")
@reported
def remove(name: str, force: bool) -> Result:
    """Remove a cache that has been drained."""
    Hub().send("DELETE", f"caches/{segment(name)}/?force={force}")
    return Result({"name": name}, [f"Removed cache {name}."])


@cache.command("quota")
@click.argument("name")
@click.argument("change", metavar="[TEAM SIZE]", nargs=2, required=False)
@reported
def quota(name: str, change: tuple[str, str] | None) -> Result:
    """List a cache's quotas, or set a team's. The size `none` removes it."""
    hub, route = Hub(), f"caches/{segment(name)}/quotas/"
    if change:
        hub.post(route, team=change[0], size=change[1])
    return listing(
        hub.rows(route), {"TEAM": lambda row: row["team"], "QUOTA": lambda row: _text.size(row["bytes"])}, "No quotas."
    )


@cache.command("route")
@click.argument("name")
@click.option("--from", "peer", metavar="CACHE", help="A cache that is nearer than the lake.")
@click.option("--folder", metavar="DIR", help="Where NAME's workers see its export. [default: where its nodes do]")
@click.option("--nodes", metavar="CIDR", multiple=True, help="Those workers' addresses, if it is a managed cache.")
@click.option("--remove", is_flag=True)
@reported
def route(name: str, peer: str | None, remove: bool, **fields: Any) -> Result:
    """List the caches that a cache fills from, or add or remove one."""
    hub, routes = Hub(), f"caches/{segment(name)}/routes/"
    if peer:
        in_force(hub, "DELETE" if remove else "PUT", f"{routes}{segment(peer)}/", None if remove else fields)
    elif remove or any(fields.values()):
        raise click.UsageError("Name the other cache with --from.")
    columns = {
        "FROM": lambda row: row["peer"],
        "AT": lambda row: row["folder"],
        "NODES": lambda row: ",".join(row["nodes"]),
    }
    return listing(hub.rows(routes), columns, f"Cache {name} fills only from sources.")


@cache.command("history")
@click.argument("name")
@reported
def history(name: str) -> Result:
    """List the last 100 evictions, and their reasons."""
    columns = {
        "EVICTED": lambda row: when(row["created_at"]),
        "VERSION": lambda row: row["ref"],
        "FREED": lambda row: _text.size(row["freed_bytes"]),
        "REASON": lambda row: row["reason"],
    }
    return listing(Hub().get(f"caches/{segment(name)}/evictions/")["results"], columns, "Nothing was evicted.")


def _prune(hub: Hub, name: str, *, dry_run: bool) -> Result:
    plan = run_job(hub, f"caches/{segment(name)}/prune/", f"Pruning {name}", dry_run=dry_run)
    total = f"{'Would free' if dry_run else 'Freed'} {_text.size(plan['frees_bytes'])}."
    return Result(plan, [*plan_lines(plan, "evict"), total])


def _after_check(hub: Hub, name: str, job: dict[str, Any]) -> dict[str, Any]:
    """A new site has no worker yet, so this does not wait for one."""
    job = next(j for j in polling(hub, f"jobs/{job['id']}/", job) if j["finished_at"] or j["progress"]["waiting_for"])
    if job["error"]:
        raise WarmsetError(job["error"]["detail"], job["error"]["code"])
    found: dict[str, Any] = hub.get(f"caches/{segment(name)}/")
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


COMMANDS = [cluster, cache]
