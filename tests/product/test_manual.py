"""Runs the code blocks of the pages on pipelines, planning, MLflow, notebooks and sources, as they are written."""

import hashlib
import json
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.harness import places
from tests.harness.manual import blocks, manual_hub, with_values
from tests.harness.samples import detection, scans
from tests.harness.system import PROJECT, missing, read_tree

_RUN_CELLS = """
import json, sys, nbclient, nbformat
notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sys.argv[1:])))
class Client(nbclient.NotebookClient):
    def process_message(self, message, cell, index):
        if "data" in message["content"]:
            print(json.dumps([index, message["content"]["data"]]), flush=True)
        return super().process_message(message, cell, index)
Client(notebook, startup_timeout=300).execute()
"""
_LOGGED = """
import json, mlflow
runs = {run.info.run_name: mlflow.get_run(run.info.run_id) for run in mlflow.search_runs(output_format="list")}
print(json.dumps({
    name: [[i.dataset.name, i.tags[0].value, json.loads(i.dataset.source)["digest"]] for i in run.inputs.dataset_inputs]
    for name, run in runs.items()
}))
"""


@pytest.fixture(scope="module")
def manual(scratch):
    with manual_hub(scratch("manual")) as manual:
        yield manual


@pytest.fixture
def notebook_python(manual, tmp_path):
    """Return a function that runs the Python that has MLflow and Jupyter, with the client on its path."""
    if not (python := PROJECT / ".tools/notebook/bin/python").exists():
        missing("MLflow and Jupyter", "`make test` installs them")
    (metadata,) = Path(sysconfig.get_path("purelib")).glob("warmset-*.dist-info")  # It has the entry points.
    shutil.copytree(metadata, tmp_path / "metadata" / metadata.name)
    variables = {
        "PYTHONPATH": f"{PROJECT}/client:{tmp_path}/metadata",
        "MLFLOW_TRACKING_URI": f"sqlite:///{tmp_path}/mlflow.db",
        "HOME": tmp_path,
    }
    variables["PATH"] = f"{python.parent}:{manual.variables['PATH']}"
    return lambda *words, **more: manual.run(python, *words, **variables, **more)


def test_splits(manual):
    manual.push("vision/boxes", detection() | {"README.md": b"About"})
    manual.push("vision/scans", scans())
    printed = manual.shell("".join(blocks("splits.md", "sh")))
    for line in ("scans-train@v1: 140 samples", "scans-rare@v1: 37 files", "boxes-tiny@v1: 20 files"):
        assert line in printed


def test_pipelines(manual):
    stages, reused, resumed, nodes, lineage = blocks("pipelines.md", "sh")
    assert "TRAIN ['part-0']" in manual.shell(stages)
    manual.shell(reused + reused + resumed)
    assert [len(manual.hub.json("lineage", f"vision/pets-{name}")["runs"]) for name in ("reused", "resumed")] == [1, 1]
    manual.shell(nodes)
    assert manual.hub.paths("vision/pets-shards@v1") == ["part-0", "part-1"]
    assert manual.run(sys.executable, "-c", *blocks("pipelines.md", "python")) == "vision/pets-index@v1\n"
    printed = manual.shell(lineage)
    assert all(text in printed for text in ("] vision/pets@v1", "python clean.py", "size=224", "RAW ['cat']"))


def test_planning(manual):
    where, rules, sweep = blocks("planning.md", "sh")
    assert re.search(r"\Acluster .*\n(.* (waits|starts at once) .*\n){3}\Z", manual.shell(where).lower())
    assert "vision/pets@production is no longer kept warm on cloud" in manual.shell(rules)
    assert [(rule["cluster"], rule["version"]) for rule in manual.hub.json("rule", "ls")] == [("dgx", "vision/pets@v1")]
    assert re.search(r"TRAIN \['cat', 'dog'\].*\nVAL \['owl'\]", manual.shell(sweep))


def test_fast_reads(manual):
    printed = manual.shell(*blocks("fast-reads.md", "sh"))
    assert all(text in printed for text in ("would take another", "Packed: 2 files", "Evicted the packs"))


@pytest.mark.slow
def test_mlflow(manual, notebook_python):
    inside, afterwards, again = blocks("mlflow.md", "python")
    notebook_python("-c", inside)
    run = ["-m", "warmset", "run", "--data", "val=vision/pets-val", "--"]
    notebook_python(*run, "python", "-c", afterwards)
    streams = (
        "import mlflow, warmset\nwith mlflow.start_run(run_name='streams'): next(warmset.stream('vision/pets@v2'))"
    )
    waiting = "print(mlflow.MlflowClient().create_run('0', run_name='outside').info.run_id)"
    notebook_python(*run, "true", MLFLOW_RUN_ID=notebook_python("-c", f"{streams}\n{waiting}").strip())
    notebook_python(*run, "true", MLFLOW_RUN_ID="unknown")
    one, two, val = (
        [ref, manual.hub.api("GET", f"versions/resolve/?ref={ref}")["digest"]]
        for ref in ("vision/pets@v1", "vision/pets@v2", "vision/pets-val@v1")
    )
    assert json.loads(notebook_python("-c", _LOGGED)) == {
        "inside": [[one[0], "data", one[1]]],
        "streams": [[two[0], "data", two[1]]],
        "afterwards": [[val[0], "val", val[1]]],
        "outside": [[val[0], "val", val[1]]],
    }
    find = (
        """import mlflow, os; run_id = mlflow.search_runs(filter_string="run_name = 'inside'", output_format="list")"""
    )
    assert notebook_python("-c", f"{find}[0].info.run_id\n{again}\nprint(os.listdir(folder))") == "['cat']\n"


def test_notebooks(manual, notebook_python):
    manual.push("vision/shown", {"<img src=x>": b"shown"}, "--tag", "production", "-m", "<script>")
    cells = [cell.replace("vision/pets", "vision/shown") for cell in blocks("notebooks.md", "python")]
    shown = [json.loads(line) for line in notebook_python("-c", _RUN_CELLS, *cells).splitlines()]
    (table,), bars = ([data for index, data in shown if index == cell] for cell in (0, 1))
    assert table["text/plain"] == "<warmset.Version vision/shown@v1: 1 file, 5 B>"
    assert all(text in table["text/html"] for text in ("&lt;img src=x&gt; (5 B)", "&lt;script&gt;", "no cluster"))
    assert 'Caching vision/shown@v1 <progress value="0" max="5"' in bars[0]["text/html"]
    assert '<progress value="5" max="5"' in bars[-1]["text/html"]


def test_sources(manual, request):
    """Two addresses are replaced by the test's own. Google's emulator takes no keys, so it is read anonymously."""
    hub = manual.hub
    with (
        places.s3(request, "my-bucket") as s3,
        places.gcs(request, "my-bucket") as gcs,
        places.azure(request, "my-container") as azure,
        places.hugging_face(request, "datasets/my-org/reviews") as models,
        places.busybox_httpd(request) as web,
        places.folder(request) as nas,
    ):
        sums = hashlib.sha256(b"scan").hexdigest().encode() + b"  1.png\n"
        web.put({"sets/archive.tar": b"tar", "sets/scans/1.png": b"scan", "sets/scans/SHA256SUMS": sums})
        for place, path in (
            (s3, "datasets/pets/a"),
            (gcs, "labels/a"),
            (azure, "notes/a"),
            (models, "a"),
            (nas, "sensors/a"),
        ):
            place.put({path: path.encode()})
        ours = {"https://data.example.com": web.url, "/mnt/nas/datasets": nas.url}
        ours["google gs://my-bucket"] = "google gs://my-bucket --credentials anonymous"
        register, *imports = with_values(blocks("sources.md", "sh"), ours)
        manual.shell(register, **s3.keys, **gcs.keys, **azure.keys, **models.keys)
        assert all(
            (row["endpoint"] or row["url"]).startswith(("http://127.0.0.1:", "/")) for row in hub.json("source", "ls")
        )
        assert re.search(
            r"vision/sensors .* 1:00:00 .* v1", manual.shell("".join(imports).replace("vision/pets ", "vision/all "))
        )
        found = {
            name: read_tree(hub.warm(f"vision/{name}", "--cluster", "dgx")["path"])
            for name in ("reviews", "archive", "scans", "all")
        }
    assert found == {
        "reviews": {"a": b"a"},
        "archive": {"archive.tar": b"tar"},
        "scans": {"1.png": b"scan"},
        "all": {"images/a": b"datasets/pets/a", "labels/a": b"labels/a", "notes/a": b"notes/a"},
    }
