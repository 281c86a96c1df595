"""Bayesian search: Optuna's TPE proposes each set of configurations from the results of the sets before it.

A new Optuna study is told the whole history for each set, with a seed of its own. So a proposal depends on the history
alone, and a resumed run repeats it.
"""

from __future__ import annotations

import itertools
import math
import random
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ....models.families import Family
from ....models.families.hyperparameters import Axes
from ....models.trials import Config, Params, TrialResult, digest
from ...study.axes import Grid, range_in
from ...study.grid import configurations, holds, rounded, spelled
from ...study.plan import SearchPlan
from .. import halving
from ..history import REUSED, History
from .phased import PhasedSearcher

if TYPE_CHECKING:
    import optuna

SMALLEST_SET = 16
MOST_SETS = 8  # A larger budget makes the sets larger, so that they fill a cluster.
PROPOSALS_OF_ONE_SHAPE = 4  # So many in a row differ only in what the members of one pack may differ in.
ATTEMPTS = 3  # TPE may propose the same point again and again. After so many times, one is drawn at random.


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)


class _Space:
    """One family's axes as Optuna sees them. A value in a list stands there by its position."""

    def __init__(self, family: Family, axes: Axes) -> None:
        from optuna import distributions

        self.family = family
        self.axes = {key: self._in_order(values) for key, values in spelled(axes, family).items()}
        self.distributions: dict[str, Any] = {}
        for key, values in self.axes.items():
            if span := range_in(values):
                kind: Any = distributions.IntDistribution if span.is_whole else distributions.FloatDistribution
                self.distributions[key] = kind(span.min, span.max, log=span.log)
            elif len(values) > 2 and self._are_numbers(values):
                self.distributions[key] = distributions.IntDistribution(0, len(values) - 1)
            elif len(values) > 1:
                self.distributions[key] = distributions.CategoricalDistribution(range(len(values)))

    @staticmethod
    def _are_numbers(values: Sequence[Any]) -> bool:
        return all(isinstance(value, int | float) for value in values)

    def _in_order(self, values: list[Any]) -> list[Any]:
        return sorted(values) if self._are_numbers(values) else values

    def config_at(self, point: Params) -> Config | None:
        params = {
            key: rounded(point[key], span) if (span := range_in(values)) else values[point.get(key, 0)]
            for key, values in self.axes.items()
        }
        canonical = self.family.canonical(params)
        return None if canonical is None else Config.of(self.family.name, canonical)

    def least_tried(self, configs: Sequence[Config], generator: random.Random) -> Params:
        """For each list that shapes a pack, its least tried value. TPE would hardly try one that it has never seen."""
        point = {}
        for key in (key for key in self.distributions if key not in self.family.free_in_a_pack):
            if not range_in(self.axes[key]):
                tries = Counter(self.point_of(config).get(key) for config in configs)
                point[key] = min(range(len(self.axes[key])), key=lambda value: (tries[value], generator.random()))
        return point

    def point_of(self, config: Config) -> Params:
        """A key that the family has overridden, as AdamW does `momentum`, may have a value that is not on its axis."""
        return {
            key: value if range_in(self.axes[key]) else self.axes[key].index(value)
            for key, value in config.params.items()
            if key in self.distributions and holds(self.axes[key], value)
        }


def _study_of(space: _Space, best_first: Iterable[TrialResult], seed: int) -> optuna.Study:
    """TPE reads only the order of the results, so each one's value is its place."""
    import optuna

    sampler = optuna.samplers.TPESampler(
        seed=seed, n_startup_trials=SMALLEST_SET // 2, multivariate=True, constant_liar=True
    )
    study = optuna.create_study(sampler=sampler)
    for place, result in enumerate(best_first):
        point = dict.fromkeys(space.distributions) | space.point_of(result.config)
        for key in (key for key, value in point.items() if value is None):
            point[key] = getattr(space.distributions[key], "low", 0)
        study.add_trial(optuna.trial.create_trial(params=point, distributions=space.distributions, value=place))
    return study


class BayesSearcher(PhasedSearcher):
    def __init__(self, plan: SearchPlan) -> None:
        assert plan.study.sample is not None
        self.budget = plan.study.sample
        self.set_size = max(SMALLEST_SET, math.ceil(self.budget / MOST_SETS))
        self.proposed: dict[str, list[Config]] = {}
        """By a hash of all that they depend on, as every `ask` goes through the earlier sets again."""
        self.drawn: dict[str, list[Config]] = {}
        super().__init__(plan)

    @property
    def sets_in_a_phase(self) -> int:
        return math.ceil(self.budget / self.set_size)

    def _count(self, number: int) -> int:
        return min(self.set_size, self.budget - number * self.set_size)

    def _at_random(self, grid: Grid) -> list[Config]:
        if (key := digest(grid)) not in self.drawn:
            self.drawn[key] = configurations(
                grid, self.plan.families, self.budget, self.plan.study.seed, in_order=False
            )
        return self.drawn[key]

    def foresee(self, grid: Grid, number: int) -> list[Config]:
        start = number * self.set_size
        return [each for name in grid for each in self._at_random({name: grid[name]})[start : start + self.set_size]]

    def _best_first(self, results: Sequence[TrialResult]) -> list[TrialResult]:
        """The complete ones, then those that were pruned latest, and lastly those with no score."""
        pruned = halving.by_promise([result for result in results if result.status == "pruned"], self.plan)
        pruned.sort(key=lambda result: -result.epochs_trained / result.config.epochs)
        complete = [result for result in results if result.status == "complete"]
        return [*complete, *pruned, *(result for result in results if result.status in ("diverged", "failed"))]

    def _proposals(self, family: Family, axes: Axes, results: Sequence[TrialResult], count: int) -> list[Config]:
        space = _Space(family, axes)
        seed = int(digest((self.plan.study.seed, family.name, len(results))), 16) % 2**32
        study = _study_of(space, self._best_first(results), seed)
        generator = random.Random(seed)
        tried = {result.config.id for result in results}
        spare = iter(self._at_random({family.name: axes}))
        chosen: list[Config] = []
        while len(chosen) < count:
            shape = self._shape_to_fill(space, chosen)
            if not chosen or (not shape and len(results) + len(chosen) < SMALLEST_SET):
                shape = space.least_tried([*(result.config for result in results), *chosen], generator)
            config = None
            for _ in range(ATTEMPTS):
                study.enqueue_trial(shape)
                config = space.config_at(study.ask(space.distributions).params)
                if config is not None and config.id not in tried:
                    break
                shape = {}
            else:
                config = next((each for each in spare if each.id not in tried), None)
            if config is None:  # Every point has been tried.
                break
            tried.add(config.id)
            chosen.append(config)
        return chosen

    def _shape_to_fill(self, space: _Space, chosen: Sequence[Config]) -> Params:
        """What the next proposal must have in common with the last, to share its pack. It is empty if that is full."""
        family = space.family
        if not chosen or not space.distributions.keys() & (family.free_in_a_pack - {"epochs", "patience"}):
            return {}
        key = family.pack_key(chosen[-1])
        alike = len(list(itertools.takewhile(lambda each: family.pack_key(each) == key, reversed(chosen))))
        if alike % min(PROPOSALS_OF_ONE_SHAPE, family.pack_size(chosen[-1], self.plan.shape)) == 0:
            return {}
        return {key: value for key, value in space.point_of(chosen[-1]).items() if key not in family.free_in_a_pack}

    def propose(self, grid: Grid, number: int, history: History) -> list[Config]:
        """Results that were reused from another run count against the budget of the first phase."""
        results = history.latest()
        configs = []
        for name, axes in grid.items():
            own = [result for result in results if result.config.family == name]
            reused = sum(result.config.id in history.at(REUSED) for result in own) * (grid is self.plan.study.models)
            count = min(self._count(number), self.budget - reused - number * self.set_size)
            key = digest((axes, count, [(each.config.id, each.status, each.scores, each.outlook) for each in own]))
            if key not in self.proposed:
                with _quiet_optuna():
                    self.proposed[key] = self._proposals(self.plan.families[name], axes, own, count)
            configs += self.proposed[key]
        return configs
