"""Tasks that do different work never have one fingerprint, unless they are the nodes of one run."""

import os

import pytest

from warmset._running.fingerprints import Fingerprint


@pytest.fixture
def fingerprint(monkeypatch):
    def of(key=None, nodes=None, **variables):
        monkeypatch.setattr(os, "environ", {name: str(value) for name, value in variables.items()})
        found = Fingerprint(["train"], {"key": key, "nodes": nodes, "params": {}}, [])
        monkeypatch.undo()
        return found.value, found.nodes

    return of


def array(task, first=0, last=3):
    return {"SLURM_ARRAY_TASK_ID": task, "SLURM_ARRAY_TASK_MIN": first, "SLURM_ARRAY_TASK_MAX": last}


def test_array_tasks_differ_whatever_their_keys(fingerprint):
    assert fingerprint("101", **array(1)) != fingerprint("102", **array(2))
    assert fingerprint("101", **array(1)) == fingerprint("201", **array(1))


def test_an_array_that_is_one_run_differs_only_from_another_range(fingerprint):
    assert fingerprint("k", 4, **array(0)) == fingerprint("k", 4, **array(3)) != fingerprint("k", 4, **array(4, 4, 7))


def test_the_tasks_of_srun_need_a_run_of_as_many(fingerprint):
    def task(rank, size):
        return fingerprint(SLURM_JOB_ID=9, SLURM_PROCID=rank, SLURM_STEP_NUM_TASKS=size)

    assert task(0, 4) == task(3, 4) != task(0, 1) == fingerprint()
    assert task(3, 4)[1] == 4


def test_ranks_with_runs_of_their_own_differ(fingerprint):
    assert len({fingerprint(RANK=rank, WORLD_SIZE=size) for rank, size in ((0, 2), (1, 2), (0, 4))}) == 3
    assert fingerprint(RANK=0) != fingerprint(RANK=1)


@pytest.mark.parametrize("sign", [{"SLURM_ARRAY_TASK_COUNT": 4}, {"SLURM_JOB_NUM_NODES": 2}])
def test_array_tasks_with_several_nodes_each_differ(fingerprint, sign):
    assert fingerprint("101", 2, **array(0), **sign) != fingerprint("102", 2, **array(1), **sign)
