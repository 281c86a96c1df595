"""`--reuse`: takes the results of an earlier run on the same data and folds, so that only what is new is trained."""

from __future__ import annotations

import itertools
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ...datasets.errors import InputError
from ...models.problem import Problem
from ...models.trials import Config, TrialResult
from ..storage.folder import LEDGER, RunRecord
from ..storage.records import Summary
from ..study.axes import Grid
from ..study.grid import configurations, holds, spelled
from ..study.identity import SEARCH_KEYS, data_fingerprint
from ..study.own_code.references import METRIC, names_code
from ..study.plan import SearchPlan
from .ledger import Ledger

# These keys choose what is trained or reported. Every other one decides the rows, the columns or the folds.
FREE_TO_DIFFER = (set(SEARCH_KEYS) - {"seed"}) | {"preset", "sensitivity", "threshold", "subgroups", "not_leaks"}


@dataclass(frozen=True)
class EarlierRun:
    folder: Path
    summary: Summary | None
    unchanged_code: set[tuple[str, str]]
    """By family and reference, the user's own code that is the same in both runs."""
    has_the_metric: bool

    @classmethod
    def open(cls, folder: Path, ours: RunRecord) -> EarlierRun:
        """It is refused if its results could not be those of this study."""
        record = RunRecord.read(folder)
        if differences := ours.differences_from(record, ignoring=FREE_TO_DIFFER):
            shown = "\n".join(differences[:10])
            raise InputError(
                f"--reuse {folder}: that run has other data or folds, so its results do not apply.\n{shown}"
            )
        if not (folder / LEDGER).exists():
            raise InputError(f"--reuse {folder}: that run has no {LEDGER}, which holds the results. Run without it.")
        unchanged = {name for name, _ in _code_hashes(ours).items() & _code_hashes(record).items()}
        metric = ours.study[METRIC]
        has_the_metric = not names_code(METRIC, metric) or metric == record.study[METRIC]
        return cls(folder, Summary.read(folder), unchanged, has_the_metric)

    def _still_holds(self, result: TrialResult, plan: SearchPlan) -> bool:
        config = result.config
        code = {(config.family, value) for key, value in config.params.items() if names_code(key, value)}
        is_scored = result.status == "diverged" or plan.ranking.metric.name in result.scores
        return self.has_the_metric and is_scored and code <= self.unchanged_code

    @property
    def times_scored(self) -> int:
        """How often the held-out rows had been scored, by that run and by those that it reused."""
        return self.summary.scored_before + 1 if self.summary else 0

    @contextmanager
    def _ledger(self, plan: SearchPlan) -> Iterator[Ledger]:
        """A copy is read, so that the run stays as it is and may be on a disk that cannot be written."""
        with tempfile.TemporaryDirectory() as scratch:
            copy = Path(shutil.copyfile(self.folder / LEDGER, Path(scratch, LEDGER)))
            with closing(Ledger(copy, plan.ranking)) as ledger:
                yield ledger

    def hand_over(self, ledger: Ledger, plan: SearchPlan, problems: Sequence[Problem]) -> int:
        """Give the ledger what it can use, unless it has begun. Returns how many results the shipped split got."""
        counts = []
        with self._ledger(plan) as theirs:
            for split, problem in enumerate(problems):
                if not (theirs.fingerprint(split) or "").startswith(data_fingerprint(problem)):
                    raise InputError(
                        f"--reuse {self.folder}: that run prepared the table differently, or has not begun to train."
                    )
                results = [] if ledger.history(split).stages else _usable(theirs, split, plan, self.is_complete)
                results = [result for result in results if self._still_holds(result, plan)]
                ledger.adopt(split, results)
                counts.append(len(results))
        ledger.note_times_scored(self.times_scored)
        return counts[0]

    @property
    def is_complete(self) -> bool:
        return bool(self.summary and self.summary.complete)


def _grids_of(record: RunRecord) -> list[Grid]:
    return [record.study["models"], *record.study["phases"], record.study["always"]]


def _code_hashes(record: RunRecord) -> dict[tuple[str, str], str]:
    """By family and reference, the hash of the user's own code. A record has each hash after its reference."""
    return {
        (family, reference): contents
        for grid in _grids_of(record)
        for family, axes in grid.items()
        for key, values in axes.items()
        for reference, contents in itertools.pairwise(values)
        if names_code(key, reference)
    }


def _within_the_study(results: Sequence[TrialResult], plan: SearchPlan) -> list[TrialResult]:
    """Those that this study might have trained."""
    study = plan.study
    listed = configurations(study.always, plan.families)
    listed += configurations(study.models, plan.families, study.sample, study.seed)
    listed_ids = {config.id for config in listed}

    def may_be_chosen(config: Config) -> bool:
        """What a later phase or a Bayesian search will try is not known yet, but for the axes that it lies on."""
        if study.search != "bayes" and not any(config.family in phase for phase in study.phases):
            return False
        name = config.family
        grids = [spelled(grid[name], plan.families[name]) for grid in (study.models, *study.phases) if name in grid]
        return all(any(holds(axes.get(key, []), value) for axes in grids) for key, value in config.params.items())

    return [result for result in results if result.config.id in listed_ids or may_be_chosen(result.config)]


def _usable(theirs: Ledger, split: int, plan: SearchPlan, is_complete: bool) -> list[TrialResult]:
    """A pruned result is final only if its search was complete, and if this study prunes too."""
    final = {"complete", "diverged"} | ({"pruned"} if is_complete and plan.study.scheduler != "none" else set())
    never_pruned = {config.id for config in configurations(plan.study.always, plan.families)}
    with_weights = {leader.config.id: leader for leader in theirs.leaders(split) if leader.status == "complete"}
    results = _within_the_study([each for each in theirs.history(split).latest() if each.status in final], plan)
    usable = []
    for family in plan.families:
        own = [result for result in results if result.config.family == family]
        if not any(result.status == "complete" for result in own):
            continue  # The ones that beat them are not in this study.
        # The best ones go into the model. Any whose weights were not kept must be trained again.
        leaders = [result for result in own if result.status == "complete"][: plan.leaders]
        usable += [with_weights[each.config.id] for each in leaders if each.config.id in with_weights]
        rest = own[len(leaders) :]
        usable += [each for each in rest if each.status != "pruned" or each.config.id not in never_pruned]
    return usable
