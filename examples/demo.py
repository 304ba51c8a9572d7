"""`make demo`: fill a new install with teams, clusters, versions and runs, and keep it running.

Nothing is written to the database directly. Every figure on the dashboard comes from a command below.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from examples import local_hub, samples

HOME = Path(".warmset-demo").absolute()
CARDS = Path(__file__).parent / "cards"
warmset = partial(local_hub.warmset, quiet=True)

_CLUSTERS = {"dgx": ("40MiB", "10.1.0.0/24"), "cloud": ("18MiB", "10.2.0.0/24")}
_PEOPLE = [
    ("vision-lead", "vision", "owner"),
    ("vision-scientist", "vision", "member"),
    ("vision-guest", "vision", "viewer"),
    ("tabular-lead", "tabular", "owner"),
]
_READ_ALL = 'find "$WARMSET_DATA_TRAIN" -type f -exec cat {} + >/dev/null'


def main() -> int:
    return local_hub.serve(HOME, show)


def show() -> None:
    if not (HOME / "demo").exists():
        populate(HOME / "demo")
        (HOME / "demo/complete").touch()
    elif not (HOME / "demo/complete").exists():
        sys.exit("An earlier demo was stopped halfway. Remove it with `make clean`, and try again.")
    print(f"\nSign in as the administrator:  {os.environ['WARMSET_LOGIN_URL']}")
    print(f"Or as a scientist:             {warmset('user', 'invite', 'vision-scientist')['invitation_url']}")


def populate(folder: Path) -> None:
    print("Adding teams and clusters ...", flush=True)
    tokens = _organise(folder)
    print("Making versions ...", flush=True)
    _publish(folder, tokens["vision-lead"], tokens["tabular-lead"])
    print("Running experiments ...", flush=True)
    _experiment(tokens)
    _build_on_it(folder / "lake", tokens["vision-lead"])
    _break_a_source(folder / "lake", tokens["tabular-lead"])


def _organise(folder: Path) -> dict[str, str]:
    """Create the teams, people, clusters and sources. Return each person's token."""
    (folder / "lake").mkdir(parents=True)
    warmset("source", "add", "lake", folder / "lake")
    for name, (capacity, _) in _CLUSTERS.items():
        warmset("cluster", "add", name)
        warmset("cache", "add", f"{name}-a", "--cluster", name, "--root", folder / name, "--capacity", capacity)
        warmset("cache", "set", f"{name}-a", "--grace", "0s")
    for team in ("vision", "tabular"):
        warmset("team", "add", team)
        warmset("grant", team, "--source", "lake")
        for name, nodes in {"local": "127.0.0.1", **{name: nodes for name, (_, nodes) in _CLUSTERS.items()}}.items():
            warmset("grant", team, "--cluster", name, "--nodes", nodes)
    warmset("price", "set", "--egress", "0.09", "--storage", "0.02")
    for name, team, role in _PEOPLE:
        warmset("user", "add", name, "--team", team, "--role", role)
    warmset("user", "add", "nightly", "--team", "vision", "--service")
    tokens = {"nightly": warmset("token", "create", "--user", "nightly", "--name", "scheduler", "--scope", "run")}
    tokens |= {name: warmset("token", "create", "--user", name, "--name", "laptop") for name, _, _ in _PEOPLE}
    return {name: created["token"] for name, created in tokens.items()}


def _publish(folder: Path, vision: str, tabular: str) -> None:
    lake, digits = folder / "lake", samples.write_digits(folder / "lake/digits")
    warmset("import", "vision/digits", digits, "--exclude", "/[5-9]/", "-m", "The digits 0 to 4", token=vision)
    warmset("import", "vision/digits", digits, "--tag", "stable", "-m", "All ten digits", token=vision)
    shards = samples.write_shards(folder / "shards", digits)
    warmset("push", "vision/digit-shards", shards, "-m", "Packed for streaming", token=vision)
    patches = samples.write_patches(lake / "patches", "china", 128)
    warmset("import", "vision/patches", patches, "-m", "The first photograph", token=vision)
    more = samples.write_patches(folder / "flower", "flower", 128)
    warmset(
        "push",
        "vision/patches",
        more,
        "--base",
        "vision/patches",
        "--tag",
        "stable",
        "-m",
        "Add the flower",
        token=vision,
    )
    large = samples.write_patches(folder / "large", "china", 224)
    warmset("push", "vision/patches", large, "--base", "vision/patches", "-m", "Cut the first one larger", token=vision)
    for name in ("wine", "iris"):
        warmset(
            "import", f"tabular/{name}", samples.write_table(lake / name, name), "-m", "As published", token=tabular
        )
    for row in warmset("ls"):
        team, _, name = row["name"].partition("/")
        warmset("card", row["name"], "--set", CARDS / f"{name}.md", token=vision if team == "vision" else tabular)
    warmset("share", "vision/digits", "--with", "everyone", token=vision)
    warmset("share", "tabular/wine", "--with", "vision", token=tabular)


def _experiment(tokens: dict[str, str]) -> None:
    lead, scientist, tabular = tokens["vision-lead"], tokens["vision-scientist"], tokens["tabular-lead"]
    _run(scientist, "--cluster", "cloud", "--data", "train=vision/digits@v1")
    for ref in ("vision/patches@v1", "vision/digit-shards", "vision/patches@v2", "vision/digits"):  # Not all fit.
        _run(scientist, "--cluster", "cloud", "--data", f"train={ref}")
    experiments = {
        "vision/baseline": (scientist, "dgx", ["train=vision/digits@stable", "val=vision/digits@v1"]),
        "vision/autoencoder": (lead, "dgx", ["train=vision/patches"]),
        "vision/streaming": (lead, "local", ["train=vision/digit-shards"]),
        "tabular/forest": (tabular, "dgx", ["train=tabular/wine"]),
    }
    for name, (token, cluster, bindings) in experiments.items():
        _run(token, "--cluster", cluster, *(word for binding in bindings for word in ("--data", binding)))
        warmset("bind", name, *bindings, "--cluster", cluster, token=token)
    warmset("warm", "vision/patches@stable", "--cluster", "dgx", "--wait", token=lead)
    warmset(
        "pin", "vision/digits@stable", "--cluster", "dgx", "--reason", "Paper deadline", "--until", "30d", token=lead
    )
    with ThreadPoolExecutor(2) as pool:
        sweep = [
            (token, "--experiment", name, "--param", f"seed={seed}")
            for seed in range(3)
            for name, (token, _, _) in experiments.items()
        ]
        list(pool.map(lambda arguments: _run(*arguments), sweep))
    _run(tokens["nightly"], "--experiment", "vision/baseline", script="exit 3")
    warmset("cache", "set", "dgx-a", "--grace", "auto")


def _build_on_it(lake: Path, token: str) -> None:
    for side, share in (("train", "0:80%"), ("test", "80:100%")):
        warmset("subset", "vision/digits@stable", f"vision/digits-{side}", "--split", share, token=token)
    sides = ["--data", "train=vision/digits-train", "--data", "test=vision/digits-test"]
    count = 'for side in "$WARMSET_DATA_TRAIN" "$WARMSET_DATA_TEST"; do find "$side" -type f | wc -l; done'
    made = ["--output", "counts=vision/digit-counts"]
    _run(token, "--cluster", "local", *sides, *made, script=f'{count} >"$WARMSET_OUTPUT_COUNTS/counts.txt"')
    warmset("import", "vision/digits", lake / "digits", "--follow", "1h", token=token)
    warmset("rule", "add", "vision/digits@stable", "--cluster", "dgx", token=token)


def _break_a_source(lake: Path, token: str) -> None:
    """Edit a file after its import, so that the dashboard has a failed fill to show."""
    with (lake / "iris/iris.csv").open("a") as file:
        file.write("\n")
    warmset("warm", "tabular/iris", "--cluster", "cloud", token=token)


def _run(token: str, *arguments: str, script: str = _READ_ALL) -> None:
    command = [str(local_hub.BIN / "warmset"), "run", *arguments, "--", "sh", "-c", script]
    result = subprocess.run(command, env=os.environ | {"WARMSET_TOKEN": token}, capture_output=True, text=True)
    if result.returncode and not script.startswith("exit"):
        sys.exit(result.stderr)


if __name__ == "__main__":
    sys.exit(main())
