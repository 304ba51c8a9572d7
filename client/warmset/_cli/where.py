"""The options that say which placement a command means."""

from collections.abc import Callable
from typing import Any

import click

from warmset._http import Hub


def where_options(command: Callable[..., Any]) -> Callable[..., Any]:
    cluster = click.option("--cluster", metavar="NAME", help="[default: WARMSET_CLUSTER]")
    return cluster(click.option("--cache", metavar="NAME", help="One cache, in place of a cluster.")(command))


def where(hub: Hub, cluster: str | None, cache: str | None) -> dict[str, Any]:
    return {"cluster": cluster or (None if cache else hub.settings.cluster), "cache": cache}
