"""`run --reuse` skips work that is done, and `run --resume` goes on with work that is not."""

import re
import subprocess

import pytest

import warmset
from tests.harness.stages import power_off
from tests.harness.system import eventually, read_tree


class Step:
    """A stage whose script counts how often it has run."""

    def __init__(self, hub, cluster, name):
        self.hub, self.cluster, self.input, self.output = hub, cluster, name, f"{name}-out"
        self.script, self.count = cluster.folder / "step.sh", cluster.folder / "count"
        self.script.write_text(f'echo >> {self.count}; cat "$WARMSET_DATA_IN/a" > "$WARMSET_OUTPUT_O/a"\n')
        self.script.write_text(self.script.read_text() + 'echo "$1" > "$WARMSET_OUTPUT_O/word"; eval "$THEN"\n')
        self.count.touch()
        cluster.push({"a": b"1"}, name)

    def arguments(self, *flags):
        where = ["--cluster", self.cluster.name, "--scratch", self.cluster.folder / "scratch"]
        return ["run", *where, "--data", f"in={self.input}", "--output", f"o={self.output}", *flags, "--"]

    def ran(self, *flags, word="x", code=0, **env):
        before = self.count.read_text()
        arguments = self.arguments("--reuse", "--dep", self.script, *flags)
        self.said = self.hub.cli(*arguments, "sh", self.script, word, code=code, env=env).stderr
        return self.count.read_text() != before


@pytest.fixture
def step(hub, cluster, name):
    return Step(hub, cluster, name)


def test_a_run_is_reused_until_something_that_it_depends_on_changes(hub, cluster, step):
    assert step.ran()
    first = hub.json("lineage", step.output)["runs"][0]["id"]
    assert not step.ran()
    assert step.said == f"Reused run {first}, so the command was skipped.\nOutput o is {step.output}@v1.\n"
    assert [step.ran(word="y"), step.ran("--param", "lr=1"), step.ran(SLURM_ARRAY_TASK_ID="2")] == [True] * 3
    assert step.ran(word="z")
    assert not step.ran()
    assert "a new version with that run's files" in step.said
    assert read_tree(cluster.warm(step.output)["path"])["word"] == b"x\n", "the next stage reads the latest version"

    cluster.push({"a": b"2"}, step.input)
    assert step.ran()
    hub.cli("revert", f"{step.input}@v1")
    assert not step.ran()
    step.script.write_text(step.script.read_text() + "# changed\n")
    assert [step.ran(), step.ran()] == [True, False]
    hub.cli("delete", step.output, "--dataset")
    assert step.ran()


def test_values_that_are_redacted_still_tell_runs_apart(hub, step):
    first, other = "first-secret-value", "other-secret-value"
    for word, key in ((first, first), (other, first), (first, other)):
        assert step.ran("--param", f"api_key={key}", word=word, MY_TOKEN=word, THEN='rm "$WARMSET_OUTPUT_O/word"')
    assert not step.ran("--param", f"api_key={first}", word=first)
    recorded = [(run["command"], run["params"]) for run in hub.json("lineage", step.output)["runs"]]
    assert recorded == [recorded[0]] * 3


def test_a_run_that_failed_was_signalled_or_had_its_code_changed_is_not_reused(step):
    assert step.ran(code=3, THEN="exit 3")
    assert step.ran(THEN="trap 'exit 0' TERM; kill $(ps -o ppid= $PPID); while :; do sleep 0.1; done")
    text = step.script.read_text()
    assert step.ran(THEN=f"echo >> {step.script}")
    assert "a --dep file changed meanwhile" in step.said
    step.script.write_text(text)
    assert [step.ran(), step.ran()] == [True, False]
    assert not step.ran("--dep", "missing.py", code=125)
    assert "--dep missing.py: No such file" in step.said


TRAIN = ["sh", "-c", 'cd "$WARMSET_OUTPUT_O"; echo step >> checkpoint; wc -l < checkpoint; read code; exit $code']


def attempt(step, *flags, code=0, **env):
    ended = step.hub.cli(*step.arguments(*flags), *TRAIN, input=f"{code}\n", code=code, env=env)
    return int(ended.stdout), ended.stderr


def test_a_preempted_job_finds_its_checkpoint(hub, cluster, step):
    killed = hub.fork(*step.arguments(), *TRAIN, stdin=subprocess.PIPE)
    assert killed.stdout.readline() == "1\n"
    steps, said = attempt(step, "--resume")
    assert (steps, "is still using" in said) == (1, True)
    power_off(killed)
    eventually(lambda: attempt(step, "--resume", code=1)[0] > 1, "the killed attempt's lock to go")
    steps, said = attempt(step, "--resume")
    assert steps >= 3
    assert re.search(r"Resuming with the output that run \d+ left", said)
    assert read_tree(cluster.warm(step.output)["path"]) == {"checkpoint": b"step\n" * steps}


def test_another_jobs_checkpoint_is_never_taken(cluster, step):
    assert attempt(step, "--resume", code=1)[0] == 1
    for flags, env, why in (
        (["--param", "lr=2"], {}, "other parameters"),
        ([], {"SLURM_ARRAY_TASK_ID": "1"}, "another rank"),
    ):
        steps, said = attempt(step, "--resume", *flags, **env)
        assert (steps, f"but had {why}" in said) == (1, True)
    cluster.push({"a": b"2"}, step.input)
    steps, said = attempt(step, "--resume")
    assert (steps, "had other input versions" in said) == (1, True)
    step.input += "@v1"
    assert [attempt(step, "--resume")[0], attempt(step, "--resume")[0]] == [2, 1]
    assert list((cluster.folder / "scratch").iterdir()) == []


def test_a_resumed_run_is_not_reused(step):
    assert step.ran(code=1, THEN="exit 1")
    assert step.ran("--resume")
    assert "Resuming" in step.said
    assert [step.ran(), step.ran()] == [True, False]


def test_nodes_with_no_rank_never_swap_checkpoints(hub, step):
    arguments = step.arguments("--resume", "--key", step.output, "--nodes", "2")
    nodes = [hub.fork(*arguments, *TRAIN, stdin=subprocess.PIPE) for _ in range(2)]
    assert [node.stdout.readline() for node in nodes] == ["1\n"] * 2
    for node in nodes:
        node.communicate("1\n")
    steps, said = attempt(step, "--resume", "--key", step.output, "--nodes", "2", code=1)
    assert (steps, "Give each node its own RANK" in said) == (1, True)


def test_a_block_of_python_resumes(hub, cluster, name, as_client):
    as_client(hub, cluster.name)
    options = {"outputs": {"o": name}, "scratch": cluster.folder / "scratch", "resume": True}
    with pytest.raises(MemoryError), warmset.run(**options) as run:
        (run.outputs["o"] / "checkpoint").write_text("1")
        raise MemoryError
    with warmset.run(**options) as run:
        assert (run.outputs["o"] / "checkpoint").read_text() == "1"
    assert hub.paths(run.published["o"]) == ["checkpoint"]


def test_a_block_of_python_with_no_rank_takes_no_other_shards_checkpoint(hub, cluster, name, as_client, monkeypatch):
    as_client(hub, cluster.name)
    options = {"outputs": {"o": name}, "scratch": cluster.folder / "scratch", "resume": True, "key": name, "nodes": 2}
    found = []
    for shard in "010":
        monkeypatch.setattr("sys.orig_argv", ["train.py", "--shard", shard])
        with pytest.raises(MemoryError), warmset.run(**options) as run:
            found.append(read_tree(run.outputs["o"]))
            (run.outputs["o"] / "checkpoint").write_text(shard)
            raise MemoryError
    assert found == [{}, {}, {"checkpoint": b"0"}]
