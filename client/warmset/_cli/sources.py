import os
from collections.abc import Callable
from typing import Any

import click

from warmset import _text
from warmset._cli import source_keys
from warmset._cli.output import Result, listing, reported, segment
from warmset._http import Hub
from warmset._waiting import run_job

_bandwidth = click.option("--bandwidth", metavar="RATE", help="For all workers together: 200MB/s, 2Gbit/s or none.")


def access_options(command: Callable[..., Any]) -> Callable[..., Any]:
    credentials = click.option(
        "--credentials",
        type=click.Choice(["env", "ambient", "anonymous"]),
        help="env hands the keys in your environment, such as AWS_*, to the hub; ambient uses the workers' own role.",
    )
    endpoint = click.option("--endpoint", metavar="URL", help="For an Azure account, or a store of your own.")
    return endpoint(click.option("--region")(credentials(command)))


def address(url: str) -> str:
    """Only this machine knows what a relative folder is relative to."""
    return url if "://" in url else os.path.abspath(os.path.expanduser(url))


@click.group()
def source() -> None:
    """Places where data already lives."""


@source.command("add")
@click.argument("name")
@click.argument("url")
@access_options
@_bandwidth
@click.option("--via", metavar="CACHE", help="The cache whose workers can list it.")
@reported
def add(name: str, url: str, **fields: Any) -> Result:
    """Register s3://, gs://, az://, hf:// or https://..., or a folder that the workers can see.

    A bucket's credentials default to env, and those of hf:// and https:// to anonymous.
    """
    place = source_keys.place_of(url)
    fields |= {name: fields[name] or value for name, value in place.items()}
    if fields["credentials"] == "env" or (not fields["credentials"] and source_keys.needs_keys(url)):
        fields["keys"] = source_keys.keys_for(url)
    added = Hub().post("sources/", name=name, url=address(url), **fields)
    return Result(added, [f"Added source {added['name']}. Next: warmset import TEAM/NAME {added['url']}/..."])


@source.command("set")
@click.argument("name")
@access_options
@_bandwidth
@click.option("--cache", metavar="NAME", help="Only for this cache's workers.")
@click.option("--reset", is_flag=True, help="With --cache: let them use the source's own settings again.")
@reported
def change(name: str, cache: str | None, reset: bool, **fields: str | None) -> Result:
    """Give a source new keys, another endpoint or a bandwidth limit."""
    if reset and not cache:
        raise click.UsageError("--reset goes with --cache.")
    if fields["bandwidth"] and cache:
        raise click.UsageError("--bandwidth is for the whole source. Leave out --cache.")
    route = f"sources/{segment(name)}/" + (f"caches/{segment(cache)}/" if cache else "")
    keys = None
    if fields["credentials"] == "env":
        urls = (row["url"] for row in Hub().rows("sources/") if row["name"].lower() == name.lower())
        keys = source_keys.keys_for(next(urls, ""))
    changed = Hub().send("DELETE", route) if reset else Hub().send("PATCH", route, {**fields, "keys": keys})
    return Result(changed, [f"Changed source {name}."])


@source.command("ls")
@reported
def list_sources() -> Result:
    """List the sources that you may import from."""
    columns = {
        "SOURCE": lambda row: row["name"],
        "URL": lambda row: row["url"],
        "ENDPOINT": lambda row: row["endpoint"],
        "CREDENTIALS": lambda row: ", ".join(
            [row["credentials"], *(f"{c['credentials']} on {c['cache']}" for c in row["caches"])]
        ),
        "LIMIT": lambda row: row.get("bandwidth_limit") and f"{_text.size(row['bandwidth_limit'])}/s",
    }
    return listing(Hub().rows("sources/"), columns, "No sources. Add one with: warmset source add NAME URL")


@source.command("test")
@click.argument("name")
@click.option("--cache", metavar="NAME", help="From this cache's workers.")
@reported
def test(name: str, cache: str | None) -> Result:
    """List a source and read one byte, from a worker. Exits 1 unless that works."""
    found = run_job(Hub(), f"sources/{segment(name)}/test/", f"Testing {name}", cache=cache)
    return Result(found, [found["detail"]])


COMMANDS = [source]
