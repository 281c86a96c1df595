"""Runs one rung as a Ray Tune grid search over pack numbers."""

from __future__ import annotations

import pickle
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ray import tune
from ray.tune.schedulers import ASHAScheduler, FIFOScheduler, MedianStoppingRule, TrialScheduler

from ..models.problem import CLASSICAL, Outcome
from .placement import Job, Workers
from .schedule import FEWEST_EPOCHS
from .session import Session, environment
from .training import Parcel, Terms
from .worker import PackTrial

RETRIES = 3  # After a worker dies. A worker itself retries a pack that raises.
PATIENCE = 30  # Seconds without any worker, after which the run says what it waits for.


class _ByFamily(FIFOScheduler):
    """One of Ray's schedulers for each family of each split, so that every family keeps its best."""

    def __init__(self, name: str, jobs: Sequence[Job]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.keys = [(job.pack.split, job.pack.config.model) for job in jobs]
        longest: dict[tuple[int, str], int] = defaultdict(int)
        for key, job in zip(self.keys, jobs):
            longest[key] = max(longest[key], job.pack.trainings[0].epochs)
        self.rules = {key: self._rule(name, key[1], epochs) for key, epochs in longest.items()}

    @staticmethod
    def _rule(name: str, family: str, epochs: int) -> TrialScheduler:
        grace = max(FEWEST_EPOCHS, epochs // 9)
        if family in CLASSICAL or epochs <= grace:
            return FIFOScheduler()
        terms: dict[str, Any] = {"time_attr": "epoch", "metric": "badness", "mode": "min", "grace_period": grace}
        if name == "asha":
            return ASHAScheduler(max_t=epochs + 1, **terms)
        return MedianStoppingRule(min_time_slice=epochs + 1, **terms)  # A shorter slice would pause trials.

    def _of(self, trial: Any) -> TrialScheduler:
        return self.rules[self.keys[trial.config["pack"]]]

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        self._of(trial).on_trial_add(tune_controller, trial)

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        return self._of(trial).on_trial_result(tune_controller, trial, result)


class _Collector(tune.Callback):
    """Hands each report to the search, and makes sure that every trial that ends leaves a result."""

    def __init__(
        self, jobs: Sequence[Job], receive: Callable[[Job, Parcel], None], waiting: Callable[[], None]
    ) -> None:
        self.jobs, self.receive, self.waiting = jobs, receive, waiting
        self.heard: float | None = time.time()
        self.error: Exception | None = None

    def _deliver(self, trial: Any, parcel: Parcel) -> None:
        try:
            self.receive(self.jobs[trial.config["pack"]], parcel)
        except Exception as error:  # Such as a full disk. Tune must stop its trials before it is raised.
            self.error = self.error or error

    def on_trial_result(self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any) -> None:
        self.heard = time.time()
        self._deliver(trial, replace(result["envelope"].open(), finished=result["done"]))

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        lines = str(trial.get_error() or "").strip().splitlines() or [""]
        note = f"Its worker was lost {RETRIES + 1} times. {lines[-1][:300]}"
        configs = self.jobs[trial.config["pack"]].pack.configs
        self._deliver(trial, Parcel(outcomes=[Outcome(c, "failed", note=note) for c in configs], finished=True))

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        if self.heard and time.time() - self.heard > PATIENCE:
            self.heard = time.time()
            if not any(trial.status == "RUNNING" for trial in trials):
                self.waiting()


class _Stopper(tune.Stopper):
    def __init__(self, stop: Callable[[], bool]) -> None:
        self.stop = stop

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self.stop()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Stopper, (bool,)  # Tune saves its state, which nobody restores: the ledger is our state.


def run_jobs(
    jobs: Sequence[Job],
    session: Session,
    workers: Workers,
    *,
    problems: Sequence[Any],
    terms: Terms,
    scheduler: str,
    receive: Callable[[Job, Parcel], None],
    out_of_time: Callable[[], bool],
    say: Callable[[str], None],
) -> None:
    """`problems` are references into Ray's object store, one a split."""
    on_gpu = [job.on_gpu for job in jobs]
    wanted = " and ".join(sorted({"GPU" if gpu else "CPU" for gpu in on_gpu}))
    collector = _Collector(jobs, receive, lambda: say(f"Waiting for a free {wanted} worker; see `ray status`."))
    trainable = tune.with_parameters(
        PackTrial, jobs=[pickle.dumps(job) for job in jobs], problems=list(problems), terms=terms
    )
    requests = [tune.PlacementGroupFactory([workers.resources(gpu)]) for gpu in (False, True)]
    # On a cluster, pending trials are what the autoscaler sees. On one machine they only slow Tune's loop.
    pending = workers.cpus + 1 if session.is_local and not workers.gpus else max(200, workers.cpus + workers.gpu_slots)
    with environment(TUNE_MAX_PENDING_TRIALS_PG=str(pending)):
        tune.run(
            tune.with_resources(trainable, lambda config: requests[on_gpu[config["pack"]]]),
            config={"pack": tune.grid_search(list(range(len(jobs))))},
            scheduler=_ByFamily(scheduler, jobs) if terms.watched else None,
            stop=_Stopper(lambda: collector.error is not None or out_of_time()),
            callbacks=[collector],
            reuse_actors=True,
            max_failures=RETRIES,
            raise_on_failed_trial=False,
            storage_path=str(session.scratch / "tune"),
            name=f"rung-{time.time_ns()}",
            verbose=0,
        )
    if collector.error:
        raise collector.error
