"""The `source` commands."""

import time
from collections.abc import Callable
from typing import Any

import click

from warmset import _text
from warmset._cli import complete, source_keys
from warmset._cli.output import Result, listing, local_time, print_message, prints_result
from warmset._client.base import absolute_address
from warmset._http import Hub, url_segment
from warmset._waiting import poll, run_job

_TEST_SECONDS = 20
_bandwidth = click.option(
    "--bandwidth", metavar="RATE", help="A limit for all workers together, such as 200MB/s or 2Gbit/s, or `none`."
)


def access_options(command: Callable[..., Any]) -> Callable[..., Any]:
    credentials = click.option(
        "--credentials",
        type=click.Choice(["env", "ambient", "anonymous"]),
        help="`env` gives the hub the keys in your environment or AWS profile. `ambient` uses the workers' own cloud "
        "role.",
    )
    endpoint = click.option(
        "--endpoint", metavar="URL", help="The address of an Azure account, or of a self-hosted object store."
    )
    profile = click.option("--profile", metavar="NAME", help="Take the keys from this AWS profile.")
    payer = click.option(
        "--requester-pays/--owner-pays", default=None, help="Whether to accept the charges of a requester-pays bucket."
    )
    return endpoint(click.option("--region", help="The bucket's region.")(credentials(profile(payer(command)))))


@click.group()
def source() -> None:
    """Register and test the places that data is imported from.

    \b
    Example:
      warmset source add lake s3://my-bucket
    """


@source.command("add")
@click.argument("name")
@click.argument("url", shell_complete=complete.paths)
@access_options
@_bandwidth
@click.option(
    "--via", metavar="CACHE", help="List the source from this cache's workers.", shell_complete=complete.caches
)
@prints_result
def add(name: str, url: str, profile: str | None, **fields: Any) -> Result:
    """Register a bucket, web address or folder as a source.

    URL starts with s3://, gs://, az://, abfss://, hf:// or https://, or is a folder that the workers can see. The
    default credentials are `env` for a bucket, and `anonymous` for hf:// and https://.

    \b
    Examples:
      warmset source add lake s3://my-bucket/datasets
      warmset source add nas /mnt/nas/datasets
    """
    keyed = _takes_keys(fields, profile) or (not fields["credentials"] and source_keys.needs_keys(url))
    place = source_keys.endpoint_for(url, profile, keyed=keyed)
    fields |= {name: fields[name] or value for name, value in place.items()}
    fields |= source_keys.keys_for(url, profile) if keyed else {}
    added = _print_warnings(Hub().post("sources/", name=name, url=absolute_address(url), **fields))
    return Result(added, [f"Added source {added['name']}. Next: warmset import TEAM/NAME {added['url']}/..."])


@source.command("set")
@click.argument("name", shell_complete=complete.sources)
@access_options
@_bandwidth
@click.option(
    "--cache", metavar="NAME", help="Change it only for this cache's workers.", shell_complete=complete.caches
)
@click.option("--reset", is_flag=True, help="With --cache: make its workers use the source's own settings again.")
@click.option("--name", "new_name", metavar="NAME", help="Rename it.")
@click.option("--url", metavar="URL", help="Correct its address.", shell_complete=complete.paths)
@click.option(
    "--via",
    metavar="CACHE",
    help="List it from this cache's workers, or with '' from any.",
    shell_complete=complete.caches,
)
@click.option("--test-first", is_flag=True, help="Save the change only if it passes its test.")
@click.option("--no-test", is_flag=True, help="Do not test the change.")
@prints_result
def change(
    name: str, cache: str | None, reset: bool, test_first: bool, no_test: bool, profile: str | None, **fields: Any
) -> Result:
    """Change a source's keys, address, endpoint or name.

    A worker tests new keys or a new place once they are saved, and you get a warning if they do not work. With
    --test-first, the old settings stay unless the test passes. Once a source has been imported from, its address can
    change only to a shorter prefix of the same bucket.

    \b
    Examples:
      warmset source set lake --credentials env --test-first
      warmset source set lkae --name lake --url s3://my-bucket/datasets
    """
    if reset and not cache:
        raise click.UsageError("--reset goes with --cache.")
    if (fields["bandwidth"] or fields["requester_pays"] is not None) and cache:
        raise click.UsageError("--bandwidth and --requester-pays are for the whole source. Leave out --cache.")
    if cache and any(fields[field] is not None for field in ("new_name", "url", "via")):
        raise click.UsageError("--name, --url and --via are for the whole source. Leave out --cache.")
    hub, route = Hub(), f"sources/{url_segment(name)}/"
    fields["url"] = fields["url"] and absolute_address(fields["url"])
    if _takes_keys(fields, profile):
        url = fields["url"] or _listed(hub, name).get("url", "")
        fields |= {"credentials": "env", **source_keys.keys_for(url, profile)}
    fields = {field: value for field, value in fields.items() if value is not None}
    tested = not (reset or no_test) and fields.keys() & {"credentials", "endpoint", "region", "url", "via"}
    if tested and test_first:
        found = run_job(hub, f"{route}changes/", f"Testing {name}", cache=cache, **fields)
        changed = _listed(hub, found["source"]) | {"warnings": found["warnings"]}
        return Result(_print_warnings(changed), [found["detail"]])
    route += f"caches/{url_segment(cache)}/" if cache else ""
    changed = hub.send("DELETE", route) if reset else _print_warnings(hub.send("PATCH", route, fields))
    if tested and (problem := _test_saved(hub, changed["name"], cache)):
        print_message(f"Warning: {problem}")
        changed["warnings"] = [*changed.get("warnings", ()), problem]
    return Result(changed, [f"Changed source {changed['name']}."])


def _test_saved(hub: Hub, name: str, cache: str | None) -> str:
    """Return why a source fails its test, or an empty text. It gives up in time, because no worker may be running."""
    job, deadline = hub.post(f"sources/{url_segment(name)}/test/", cache=cache), time.monotonic() + _TEST_SECONDS
    states = poll(hub, f"jobs/{job['id']}/", job)
    job = next(state for state in states if state["state"] in ("done", "failed") or time.monotonic() > deadline)
    if job["error"]:
        return f"The change is saved, but it failed its test. {job['error']['detail']}"
    if job["state"] != "done":
        return (
            f"The change is saved, but its test did not end in {_TEST_SECONDS} s. Try again: warmset source test {name}"
        )
    return ""


@source.command("rm")
@click.argument("name", shell_complete=complete.sources)
@prints_result
def remove(name: str) -> Result:
    """Remove a source that no version, follow or job needs.

    Its keys and grants go with it. The data that it points to is not touched.

    \b
    Example:
      warmset source rm lake
    """
    Hub().send("DELETE", f"sources/{url_segment(name)}/")
    return Result({"name": name}, [f"Removed source {name}."])


@source.command("ls")
@prints_result
def list_sources() -> Result:
    """List the sources that you may import from.

    \b
    Example:
      warmset source ls
    """
    columns = {
        "SOURCE": lambda row: row["name"],
        "URL": lambda row: row["url"],
        "ENDPOINT": lambda row: row["endpoint"],
        "CREDENTIALS": lambda row: ", ".join(
            [row["credentials"], *(f"{c['credentials']} on {c['cache']}" for c in row["caches"])]
        ),
        "KEYS END": lambda row: local_time(row.get("keys_expire_at")),
        "LIMIT": lambda row: row.get("bandwidth_limit") and f"{_text.size(row['bandwidth_limit'])}/s",
    }
    return listing(Hub().rows("sources/"), columns, "No sources. Add one with: warmset source add NAME URL")


@source.command("test")
@click.argument("name", shell_complete=complete.sources)
@click.argument("url", required=False)
@click.option("--cache", metavar="NAME", help="Test from this cache's workers.", shell_complete=complete.caches)
@prints_result
def test(name: str, url: str | None, cache: str | None) -> Result:
    """Try what a fill will need of a source.

    A worker lists the source, or URL under it, and reads a byte in each way that warmset uses. The command exits with 1
    if imports or fills cannot work. A warning says what to change.

    \b
    Examples:
      warmset source test lake
      warmset source test hub hf://datasets/my-org/reviews
    """
    address = url and absolute_address(url)
    found = run_job(Hub(), f"sources/{url_segment(name)}/test/", f"Testing {name}", cache=cache, url=address)
    checks = (f"  {'ok' if c['ok'] else 'WARNING':8} {c['subject']}: {c['detail']}." for c in found.get("checks", ()))
    return Result(found, [found["detail"], *checks])


def _listed(hub: Hub, name: str) -> dict[str, Any]:
    return next((row for row in hub.rows("sources/") if row["name"].lower() == name.lower()), {})


def _takes_keys(fields: dict[str, Any], profile: str | None) -> bool:
    if profile and fields["credentials"] not in (None, "env"):
        raise click.UsageError("--profile gives the hub keys, so it goes with --credentials env.")
    return bool(profile) or fields["credentials"] == "env"


def _print_warnings(saved: dict[str, Any]) -> dict[str, Any]:
    for warning in saved.get("warnings", ()):
        print_message(f"Warning: {warning}")
    return saved


COMMANDS = [source]
