"""Runs the jobs of one round as a Ray Tune grid search over their positions."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import ray
from ray import cloudpickle, tune

from ...models.problem import Problem
from ...models.trials import TrialResult
from ..search.jobs import Job, TrialOptions, WorkerReport, Workers
from .private_api import is_last_result
from .resources import find_workers
from .schedulers import SchedulerByFamily
from .session import Session, environment
from .worker import JOB, REPORT, JobTrial

RETRIES = 3  # These are for a worker that dies. A worker itself retries a pack that raises.
SILENT_SECONDS = 30  # After so long without any worker, the run says what it is waiting for.
PENDING_ON_A_CLUSTER = 200  # Pending trials are the demand that the autoscaler sees.


class _Collector(tune.Callback):
    """Hands each report to the search, and makes sure that every trial that ends leaves a result."""

    def __init__(
        self, jobs: Sequence[Job], receive: Callable[[int, WorkerReport], None], say: Callable[[str], None]
    ) -> None:
        self.jobs = jobs
        self.receive = receive
        self.say = say
        self.last_heard = time.time()
        self.error: Exception | None = None

    def _deliver(self, trial: Any, report: WorkerReport) -> None:
        try:
            self.receive(trial.config[JOB], report)
        except Exception as error:  # It may be a full disk. Tune must stop its trials before this is raised.
            self.error = self.error or error

    def on_trial_result(self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any) -> None:
        self.last_heard = time.time()
        self._deliver(trial, replace(result[REPORT].take(), finished=is_last_result(result)))

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        last_line = str(trial.get_error() or "").strip().rpartition("\n")[2]
        note = f"Its worker was lost {RETRIES + 1} times. {last_line[:300]}"
        results = [TrialResult(config, "failed", note=note) for config in self.jobs[trial.config[JOB]].configs]
        self._deliver(trial, WorkerReport(results=results, finished=True))

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        if time.time() - self.last_heard <= SILENT_SECONDS:
            return
        self.last_heard = time.time()
        if not any(trial.status == "RUNNING" for trial in trials):
            wanted = " and ".join(sorted({"GPU" if job.on_gpu else "CPU" for job in self.jobs}))
            self.say(f"Waiting for a free {wanted} worker; see `ray status`.")


class _Stopper(tune.Stopper):
    def __init__(self, should_stop: Callable[[], bool] = lambda: False) -> None:
        self.should_stop = should_stop

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self.should_stop()

    def __reduce__(self) -> tuple[Any, ...]:
        """Tune pickles its stopper, and ours refers to an open database. Nobody restores that copy, so it is blank."""
        return _Stopper, ()


class RayExecutor:
    def __init__(
        self,
        session: Session,
        problems: Sequence[Problem],
        scheduler: str,
        trials_per_gpu: int | None,
        say: Callable[[str], None],
    ) -> None:
        self.session = session
        self.problems = [ray.put(problem) for problem in problems]
        self.scheduler = scheduler
        self.trials_per_gpu = trials_per_gpu
        self.say = say

    def workers(self) -> Workers:
        return find_workers(self.session, self.trials_per_gpu)

    def _most_pending(self, workers: Workers) -> int:
        if self.session.is_private and not workers.gpus:
            return workers.cpus + 1  # On one machine, more would only slow Tune's loop.
        return max(PENDING_ON_A_CLUSTER, workers.cpus + workers.gpu_slots)

    def run(
        self,
        jobs: Sequence[Job],
        workers: Workers,
        options: TrialOptions,
        receive: Callable[[int, WorkerReport], None],
        should_stop: Callable[[], bool],
    ) -> None:
        collector = _Collector(jobs, receive, self.say)
        # cloudpickle can send a family that was defined in the user's script.
        pickled_jobs = [cloudpickle.dumps(job) for job in jobs]
        trainable = tune.with_parameters(JobTrial, jobs=pickled_jobs, problems=self.problems, options=options)
        on_gpu = [job.on_gpu for job in jobs]
        requests = {gpu: tune.PlacementGroupFactory([workers.resources(gpu)]) for gpu in (False, True)}
        with environment(TUNE_MAX_PENDING_TRIALS_PG=str(self._most_pending(workers))):
            tune.run(
                tune.with_resources(trainable, lambda config: requests[on_gpu[config[JOB]]]),
                config={JOB: tune.grid_search(list(range(len(jobs))))},
                scheduler=SchedulerByFamily(self.scheduler, jobs) if options.watched else None,
                stop=_Stopper(lambda: collector.error is not None or should_stop()),
                callbacks=[collector],
                reuse_actors=True,
                max_failures=RETRIES,
                raise_on_failed_trial=False,
                storage_path=str(self.session.scratch / "tune"),
                name=f"round-{time.time_ns()}",
                verbose=0,
            )
        if collector.error:
            raise collector.error
