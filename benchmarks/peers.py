"""The copy tools, with flags for each kind of data."""

import os
import subprocess
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from benchmarks.contest import Bench, Data, check_copy, timed
from tests.harness import services, system

_RCLONE = "--config= --use-server-modtime --inplace --ignore-checksum"


class Flags(NamedTuple):
    s5cmd: str
    rclone: str


SMALL = Flags("cp", "--transfers 64 --checkers 64 --s3-no-head-object")
LARGE = Flags("cp", "--transfers 4 --multi-thread-streams 4")
FAR_SMALL = Flags("--numworkers 256 cp", "--transfers 256 --checkers 64 --s3-no-head-object --fast-list")
FAR_LARGE = Flags("cp -c 16 -p 16", "--transfers 4 --multi-thread-streams 16 --multi-thread-chunk-size 16M")
FAR_HUGE = Flags("cp -c 64 -p 16", "--multi-thread-streams 64 --multi-thread-chunk-size 16M")


def copiers(bench: Bench, data: Data, flags: Flags) -> dict[str, Callable[[], float]]:
    remote = f":s3,provider=Minio,env_auth=true,endpoint='{data.endpoint}':{data.bucket}"
    commands = {
        "s5cmd": s5cmd(data, *flags.s5cmd.split(), f"s3://{data.bucket}/*"),
        "rclone": [system.find("rclone"), "copy", *_RCLONE.split(), *flags.rclone.split(), remote],
    }
    return {name: partial(_copy, bench, data, command) for name, command in commands.items()}


def s5cmd(data: Data, *arguments: str) -> list[str]:
    return [system.find("s5cmd"), "--endpoint-url", data.endpoint, "--log", "error", *arguments]


def run(command: list[str]) -> bytes:
    environment = system.clean_environment(**services.KEYS)
    return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout


def _copy(bench: Bench, data: Data, command: list[str]) -> float:
    target = bench.new_folder()

    def copy() -> None:
        run([*command, f"{target}/"])
        os.sync()

    seconds, _ = timed(copy)
    check_copy(target, data.hashes)
    return seconds
