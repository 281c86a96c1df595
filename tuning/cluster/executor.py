"""Runs a whole search as one Ray Tune experiment, with a trial for each job."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.schedulers import FIFOScheduler

from ...models.problem import Problem
from ..search.jobs import Batch, Workers
from .process_state import environment
from .resources import find_workers
from .rounds import Rounds
from .seats import Seats
from .session import Session
from .worker import REPORT, JobTrial

SILENT_SECONDS = 30  # After so long without any worker, the run says what it is waiting for.
PENDING_ON_A_CLUSTER = 200  # Pending trials are the demand that the autoscaler sees.


class _Dispatcher(FIFOScheduler):
    """Hands each report to the search, and decides whether its trial goes on."""

    def __init__(self, rounds: Rounds, say: Callable[[str], None]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.rounds = rounds
        self.say = say
        self.workers_with_a_gpu_fault: set[str] = set()
        self.seats = Seats()
        self.last_heard = time.time()

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        self.seats.expect(trial)
        if self.rounds.schedulers:
            self.rounds.schedulers.of(trial).on_trial_add(tune_controller, trial)

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        self.last_heard = time.time()
        report = result[REPORT].take()
        if report.gpu_fault and report.worker not in self.workers_with_a_gpu_fault:
            self.workers_with_a_gpu_fault.add(report.worker)
            self.say(
                f"Warning: A pack failed on the GPU of {report.worker}, so one core there trained it. "
                f"`--trials-per-gpu 0` may be faster. The GPU's error was: {report.gpu_fault}"
            )
        schedulers = self.rounds.schedulers
        if schedulers and schedulers.of(trial).on_trial_result(tune_controller, trial, result) == self.STOP:
            report = replace(report, finished=True)
        self.rounds.deliver(trial, report)
        if not report.finished:
            return self.CONTINUE
        self.seats.hold(trial)
        return self.NOOP

    def choose_trial_to_run(self, tune_controller: Any) -> Any:
        for trial in self.seats.to_vacate():
            tune_controller.stop_trial(trial)
        return next((trial for trial in self.seats.waiting if trial.status == "PENDING"), None)


class _Watch(tune.Callback):
    """Tells the rounds which trials start and which are lost, and says what a silent run is waiting for."""

    def __init__(self, dispatcher: _Dispatcher) -> None:
        self.dispatcher = dispatcher

    def on_trial_start(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self.dispatcher.rounds.training.add(trial)

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        last_line = Path(trial.error_file).read_text().strip().rpartition("\n")[2]
        self.dispatcher.rounds.lose(trial, last_line[:300])

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        if time.time() - self.dispatcher.last_heard <= SILENT_SECONDS:
            return
        self.dispatcher.last_heard = time.time()
        rounds = self.dispatcher.rounds
        if not any(trial.status == "RUNNING" for trial in rounds.started):
            wanted = " and ".join(sorted({"GPU" if job.on_gpu else "CPU" for job in rounds.batch.jobs}))
            self.dispatcher.say(f"Waiting for a free {wanted} worker; see `ray status`.")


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

    def run(self, batches: Iterator[Batch], should_stop: Callable[[], bool]) -> None:
        if (first := next(batches, None)) is None:
            return
        rounds = Rounds(first, batches, self.scheduler)
        dispatcher = _Dispatcher(rounds, self.say)
        with environment(TUNE_MAX_PENDING_TRIALS_PG=str(self._most_pending(first.workers))):
            tune.run(
                tune.with_parameters(JobTrial, problems=self.problems),
                search_alg=rounds,
                scheduler=dispatcher,
                stop=_Stopper(lambda: rounds.is_finished() or rounds.error is not None or should_stop()),
                callbacks=[_Watch(dispatcher)],
                reuse_actors=True,
                raise_on_failed_trial=False,
                storage_path=str(self.session.scratch / "tune"),
                name=f"search-{time.time_ns()}",
                verbose=0,
            )
        if rounds.error:
            raise rounds.error
