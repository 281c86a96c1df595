"""What the built-in searchers share: a study's phases, the sets of configurations within each, and their rungs."""

from __future__ import annotations

import functools
import itertools
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence

from ....datasets.errors import InputError
from ....models.packs import trainings_of
from ....models.trials import Config, Training
from ...study.axes import Grid
from ...study.grid import configurations, has_a_buildable_point
from ...study.plan import SearchPlan
from .. import halving
from ..halving import Rung
from ..history import History, Stage
from .base import Round, Searcher

Survivors = Callable[[Round, Rung], list[Training]]
"""A round that is done, and its rung -> the trainings that go on, each with all its epochs."""


class PhasedSearcher(Searcher):
    """Each later phase of a study is searched around the best so far."""

    def __init__(self, plan: SearchPlan) -> None:
        super().__init__(plan)
        self.always = configurations(plan.study.always, plan.families)
        self.never_pruned = {config.training_id for config in self.always}
        for name, axes in plan.study.models.items():
            if not has_a_buildable_point(axes, plan.families[name]):
                raise InputError(f"models.{name}: {plan.families[name].grid_rule}.")
        self._check_later_phases()

    @property
    def sets_in_a_phase(self) -> int:
        """How many times a phase chooses new configurations."""
        return 1

    @abstractmethod
    def propose(self, grid: Grid, number: int, history: History) -> list[Config]:
        """The phase's set of this `number`. The history has the results of all earlier sets."""

    def foresee(self, grid: Grid, number: int) -> list[Config]:
        """A set like that one, for an estimate of time."""
        return self.propose(grid, number, History({}, self.plan.ranking))

    def _check_later_phases(self) -> None:
        """Refuse a phase that would have nothing to train if a certain configuration won, before that can happen."""
        study = self.plan.study
        possible = dict(study.models)
        for number, phase in enumerate(study.phases, 1):
            for name, axes in phase.items():
                family = self.plan.families[name]
                earlier = possible.get(name) or family.with_defaults(axes, self.plan.task)
                inherited = [key for key in family.constrained_keys if key not in axes]
                for values in itertools.product(*(earlier[key] for key in inherited)):
                    winner = {key: [value] for key, value in zip(inherited, values)}
                    could_win = name not in possible or has_a_buildable_point(earlier | winner, family)
                    if could_win and not has_a_buildable_point(earlier | winner | axes, family):
                        kept = ", ".join(f"`{key}: {value}`" for key, value in zip(inherited, values))
                        when = f" if the best configuration so far has {kept}" if kept else ""
                        raise InputError(f"phases[{number}].{name} has nothing to train{when}: {family.grid_rule}.")
                possible[name] = earlier | {key: [*earlier.get(key, []), *values] for key, values in axes.items()}

    def grid_of(self, phase: int, earlier: Sequence[Config]) -> Grid:
        """`earlier` are the configurations of the phases before this one, the best first."""
        if phase == 0:
            return self.plan.study.models
        grid = {}
        for name, axes in self.plan.study.phases[phase - 1].items():
            best = next((config for config in earlier if config.family == name), None)
            if best is None:
                grid[name] = self.plan.families[name].with_defaults(axes, self.plan.task)
            else:
                grid[name] = {key: [value] for key, value in best.params.items()} | axes
        return grid

    def _rungs(self, position: int, configs: Sequence[Config], survivors: Survivors) -> Iterator[Round]:
        """The rounds of one set. Each must be done before the next is taken."""
        plan = self.plan
        trainings = trainings_of(configs, plan.families, shared=not plan.study.watched)
        for number, rung in enumerate(halving.rungs_for(trainings, plan, self.sets_in_a_phase)):
            if not trainings:
                return
            cut = halving.shortened(trainings, rung, self.never_pruned)
            this = Round(Stage(position, number), cut, halving.states_fit(cut, plan.shape, plan.splits))
            yield this
            done = {training.id: training.epochs for training in cut if this.keeps_states}
            trainings = [training._replace(done=done.get(training.id, 0)) for training in survivors(this, rung)]

    def _new(self, position: int, proposed: Sequence[Config], tried: Sequence[Config]) -> list[Config]:
        by_id = {config.id: config for config in (*proposed, *(self.always if position == 0 else []))}
        for config in tried:
            by_id.pop(config.id, None)
        return list(by_id.values())

    def _rounds(self, history: History) -> Iterator[Round]:
        sets = self.sets_in_a_phase

        def survivors(done: Round, rung: Rung) -> list[Training]:
            position, number = done.stage
            earlier_sets = range(position - position % sets, position)
            rivals = (each for earlier in earlier_sets for each in history.at(Stage(earlier, number)).values())
            return halving.survivors(done.trainings, history.at(done.stage), rung, self.plan, rivals)

        for position in range(sets * (1 + len(self.plan.study.phases))):
            phase, number = divmod(position, sets)
            before = history.before(position)
            tried = [result.config for result in before.latest()]
            if number == 0:
                grid = self.grid_of(phase, tried)
            yield from self._rungs(position, self._new(position, self.propose(grid, number, before), tried), survivors)

    def ask(self, history: History) -> Round | None:
        return next((each for each in self._rounds(history) if not each.is_done(history)), None)

    def _cost(self, config: Config) -> float:
        family = self.plan.families[config.family]
        return family.pack_seconds([Training(family, (config,), config.epochs)], self.plan.shape)

    def forecast(self) -> list[Round]:
        return self._forecast

    @functools.cached_property
    def _forecast(self) -> list[Round]:
        """It assumes that each phase is won by its costliest configuration."""
        rounds: list[Round] = []
        tried: list[Config] = []
        for position in range(self.sets_in_a_phase * (1 + len(self.plan.study.phases))):
            phase, number = divmod(position, self.sets_in_a_phase)
            if number == 0:
                grid = self.grid_of(phase, sorted(tried, key=self._cost, reverse=True))
            configs = self._new(position, self.foresee(grid, number), tried)
            rounds += self._rungs(
                position, configs, lambda done, rung: halving.expected_survivors(done.trainings, rung)
            )
            tried += configs
        return rounds
