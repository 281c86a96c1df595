import math
import time

import pytest
from support import config, task_of, toy_problem

from caretune.models.families import FAMILIES
from caretune.models.families.networks import ANN
from caretune.models.packs import Pack, trainings_of
from caretune.tuning.search.history import Stage
from caretune.tuning.search.job_run import JobRun
from caretune.tuning.search.jobs import Job, TrialOptions


def run_pack(monkeypatch, fault, deadline=math.inf, device="cpu"):
    """Returns the size of the pack at each attempt, and the report. `fault` may raise, given those sizes so far."""
    sizes = []
    real_trainer = ANN.trainer

    def faulty(family, problem, trainings, *args, **options):
        sizes.append(len(trainings))
        fault(sizes)
        return real_trainer(family, problem, trainings, *args, **options)

    monkeypatch.setattr(ANN, "trainer", faulty)
    configs = [config("ann", learning_rate=rate / 10) for rate in range(1, 5)]
    job = Job(0, Stage(0, 0), (Pack(tuple(trainings_of(configs, FAMILIES)), 1.0),))
    options = TrialOptions(task_of().ranking("log_loss"), 1, deadline, report_seconds=60)
    return sizes, JobRun(toy_problem(), job, options, device).step()


@pytest.mark.parametrize(
    "words", ["CUDA out of memory", "CUBLAS_STATUS_ALLOC_FAILED", "DefaultCPUAllocator: not enough memory"]
)
def test_out_of_memory_splits_the_pack(monkeypatch, words):
    def fault(sizes):
        if sizes[-1] > 1:
            raise RuntimeError(words)

    sizes, report = run_pack(monkeypatch, fault)
    assert sizes == [4, 2, 1, 1, 2, 1, 1]
    assert [outcome.status for outcome in report.results] == ["complete"] * 4
    assert [outcome.weights is not None for outcome in report.results] == [True, False, False, False]


@pytest.mark.parametrize(("faults", "status"), [(1, "complete"), (2, "failed")])
def test_a_fault_is_retried_then_recorded(monkeypatch, faults, status):
    _, report = run_pack(monkeypatch, lambda sizes: 1 / (len(sizes) > faults))
    assert {(o.status, "ZeroDivisionError" in o.note) for o in report.results} == {(status, status == "failed")}


def test_what_a_gpu_cannot_train_the_cpu_does(monkeypatch):
    _, on_the_cpu = run_pack(monkeypatch, len)
    _, report = run_pack(monkeypatch, len, device="cuda:99")
    assert [result.scores for result in report.results] == [result.scores for result in on_the_cpu.results]
    assert report.gpu_fault
    assert not on_the_cpu.gpu_fault


def test_a_gpu_is_not_blamed_for_what_fails_on_the_cpu_too(monkeypatch):
    _, report = run_pack(monkeypatch, lambda sizes: 1 / 0, device="cuda")
    assert {result.status for result in report.results} == {"failed"}
    assert not report.gpu_fault


def test_a_pack_past_the_deadline_sends_what_it_has(monkeypatch):
    _, report = run_pack(monkeypatch, len, time.time() - 1)
    assert report.finished
    assert report.unfinished == {result.config.id for result in report.results} == report.states.keys()
    assert report.results[0].weights
