"""Running the commands of a page of the docs, on a hub that has what those pages speak of."""

import os
import re
import subprocess
from contextlib import contextmanager

from tests.harness.hub import BIN, Hub
from tests.harness.system import PROJECT, write_tree

TRAIN = """
import os, pathlib
for name, folder in sorted(os.environ.items()):
    if name.startswith("WARMSET_DATA_"):
        print(name[13:], sorted(os.listdir(folder)), "run", os.environ.get("WARMSET_RUN_ID"))
"""
CLEAN = """
import os, pathlib
rank = os.environ.get("RANK") or os.environ.get("SLURM_PROCID", "0")
names = sorted(os.listdir(os.environ["WARMSET_DATA_RAW"]))
pathlib.Path(os.environ["WARMSET_OUTPUT_CLEAN"], f"part-{rank}").write_text(" ".join(names))
"""


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (PROJECT / "docs" / page).read_text(), re.DOTALL)


class Manual:
    def __init__(self, hub, folder):
        self.hub, self.folder = hub, write_tree(folder, {"train.py": TRAIN.encode(), "clean.py": CLEAN.encode()})
        self.variables = {"WARMSET_CLUSTER": "dgx", "PATH": f"{BIN}:{PROJECT}/.tools/conda/bin:{os.environ['PATH']}"}

    def run(self, *command, **variables):
        environment = self.hub.environment(**self.variables | variables)
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stdout + done.stderr
        return done.stdout

    def shell(self, script, **variables):
        return self.run("bash", "-euo", "pipefail", "-c", script, **variables)

    def push(self, dataset, files, *flags):
        return self.hub.json("push", dataset, write_tree(self.folder / "pushed" / os.urandom(4).hex(), files), *flags)


@contextmanager
def manual_hub(folder):
    with Hub(folder / "home") as hub:
        hub.api("POST", "teams/", {"name": "vision"})
        for cluster in ("dgx", "cloud"):
            hub.api("POST", "clusters/", {"name": cluster})
            hub.api("POST", f"clusters/{cluster}/grants/", {"team": "vision"})
            hub.cli(
                "cache", "add", f"{cluster}-a", "--cluster", cluster, "--root", folder / cluster, "--capacity", "1GB"
            )
        manual = Manual(hub, folder / "work")
        manual.push("vision/pets", {"cat": b"meow"}, "--tag", "production")
        manual.push("vision/pets", {"cat": b"meow", "dog": b"woof"})
        manual.push("vision/pets-val", {"owl": b"hoot"})
        yield manual
    assert "Traceback" not in hub.log.read_text()
