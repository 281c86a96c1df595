"""What a worker does with a job: train it in pieces, survive its faults, and report."""

from __future__ import annotations

import gc
import time
from collections.abc import Mapping, Sequence

from ...datasets.cohort.splits import SHIPPED
from ...models.packs import make_packs
from ...models.problem import Problem
from ...models.trials import State, Trainer, Training, TrialResult
from .jobs import Job, TrialOptions, WorkerReport
from .states import as_bytes, state_from

ATTEMPTS = 2
OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory", "ALLOC_FAILED")  # In torch's words.


def _is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or any(words in str(error) for words in OUT_OF_MEMORY)


class JobRun:
    """A job in training. A pack that runs out of memory is halved. After any other fault it starts over, once.

    If it fails twice on a GPU, the rest of the job moves to the CPU.
    """

    def __init__(
        self, problem: Problem, job: Job, options: TrialOptions, device: str, states: Mapping[str, bytes] | None = None
    ) -> None:
        """`states` are by training id. A pack that lacks one of its trainings' starts from the beginning."""
        self.problem = problem
        self.family = job.family
        self.options = options
        self.device = device
        self.gpu_fault = ""
        self.sends_curves = job.split == SHIPPED  # TensorBoard shows the search behind the shipped model.
        self.waiting = [pack.trainings for pack in job.packs]
        """The packs that are not finished. The first is the one in training."""
        self.trainer: Trainer | None = None
        self.given_states = states or {}
        self.keeps_states = job.keeps_states
        self.paused: dict[str, State] = {}
        self.failed_attempts = 0
        self.done: list[TrialResult] = []
        self.started = time.time()
        self.seconds = 0.0

    def _end_pack(self, results: list[TrialResult]) -> None:
        self.done += results
        self.waiting.pop(0)
        self.trainer = None
        self.failed_attempts = 0

    def _recover_from(self, error: Exception) -> None:
        trainings = self.waiting[0]
        self.trainer = None
        gc.collect()
        if _is_out_of_memory(error) and len(trainings) > 1:
            half = len(trainings) // 2
            self.waiting[:1] = [trainings[:half], trainings[half:]]
            return
        self.failed_attempts += 1
        if self.failed_attempts < ATTEMPTS:
            return
        note = self.family.describe_failure(error)
        if self.device != "cpu":
            self.device = "cpu"
            self.gpu_fault = note.partition("\n")[0]
            self.failed_attempts = 0
            self.waiting[:1] = [pack.trainings for pack in make_packs(trainings, self.problem.shape)]
        else:
            self._end_pack([TrialResult(config, "failed", note=note) for each in trainings for config in each.configs])

    def _new_trainer(self, trainings: Sequence[Training]) -> Trainer:
        trainer = self.family.trainer(self.problem, trainings, self.device, watched=self.options.watched)
        # A second attempt does without the states, which may have been the fault. They are, if a GPU's pack was made
        # of several that had been stopped at different places.
        if not self.failed_attempts and all(training.id in self.given_states for training in trainings):
            trainer.restore([state_from(self.given_states[training.id]) for training in trainings])
        return trainer

    def _advance(self) -> None:
        try:
            if self.trainer is None:
                self.trainer = self._new_trainer(self.waiting[0])
            self.trainer.advance(self.options.deadline)
            if self.trainer.finished:
                self.paused |= self.trainer.states() if self.keeps_states else {}
                self._end_pack(self.trainer.results())
        except Exception as error:
            self._recover_from(error)

    def _results(self, *, finished: bool) -> list[TrialResult]:
        """The results so far, the best first. Weights are large, so only a finished job's best results carry them."""
        results = sorted(self.done + (self.trainer.results() if self.trainer else []), key=self.options.ranking)
        leaders = 0
        if finished and results:
            # A model that is not complete serves only if a time limit leaves no other, so one is enough.
            leaders = self.options.leaders if results[0].status == "complete" else 1
        rest = [each.without_model() if self.sends_curves else each.without_arrays() for each in results[leaders:]]
        return results[:leaders] + rest

    def step(self) -> WorkerReport:
        """Train until the next report is due."""
        options = self.options
        begun = time.time()
        while True:
            self._advance()
            now = time.time()
            has_something_to_show = bool(self.done or self.trainer)
            late = now > options.deadline and has_something_to_show
            if not self.waiting or late or options.watched or now - begun > options.report_seconds:
                break
        self.seconds += now - begun
        finished = late or not self.waiting
        interrupted = self.trainer if late else None
        states = (self.paused | (interrupted.states() if interrupted else {})) if finished else {}
        return WorkerReport(
            curves=self.trainer.curves() if self.sends_curves and self.trainer else {},
            results=self._results(finished=finished) if finished or options.watched else [],
            finished=finished,
            unfinished=frozenset(config.id for each in self.waiting[0] for config in each.configs)
            if interrupted
            else frozenset(),
            states={training_id: as_bytes(state) for training_id, state in states.items()},
            seconds=self.seconds,
            started=self.started,
            # What fails on the CPU too is no fault of the GPU.
            gpu_fault=self.gpu_fault if any(result.status != "failed" for result in self.done) else "",
        )
