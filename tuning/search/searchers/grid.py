"""Tries every point of a grid. Each later phase is a grid around the best so far, and halving prunes within a phase."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ....datasets.errors import InputError
from ....models.packs import trainings_of
from ....models.trials import Config, Training
from ...study.grid import configurations
from ...study.plan import SearchPlan
from .. import halving
from ..history import History, Stage
from .base import Round, Searcher


@dataclass(frozen=True)
class Phase:
    trainings: list[Training]
    fractions: tuple[float, ...]
    """For each rung, the share of its epochs that a training gets."""


class GridSearcher(Searcher):
    def __init__(self, plan: SearchPlan) -> None:
        super().__init__(plan)
        study = plan.study
        always = configurations(study.always, plan.families)
        self.never_pruned = {config.training_id for config in always}
        configs = configurations(study.models, plan.families, study.sample, study.seed) + always
        if unbuildable := study.models.keys() - {config.family for config in configs}:
            name = min(unbuildable)
            raise InputError(f"models.{name}: {plan.families[name].grid_rule}.")
        self.first_phase = self._phase_of(list({config.id: config for config in configs}.values()))

    def _phase_of(self, configs: Sequence[Config]) -> Phase:
        plan = self.plan
        trainings = trainings_of(configs, plan.families, shared=not plan.study.watched)
        if plan.study.scheduler != "halving":
            return Phase(trainings, (1.0,))
        return Phase(trainings, halving.rung_fractions(trainings, plan.shape, plan.splits))

    def later_phase(self, number: int, earlier: Sequence[Config]) -> Phase:
        """The phase's new configurations. `earlier` are those of the phases before it, the best first."""
        study = self.plan.study
        grid = {}
        for name, axes in study.phases[number - 1].items():
            best = next((config for config in earlier if config.family == name), None)
            if best is None:
                grid[name] = self.plan.families[name].with_defaults(axes, self.plan.task)
            else:
                grid[name] = {key: [value] for key, value in best.params.items()} | axes
        tried = {config.id for config in earlier}
        configs = configurations(grid, self.plan.families, study.sample, study.seed)
        return self._phase_of([config for config in configs if config.id not in tried])

    def ask(self, history: History) -> Round | None:
        phase = self.first_phase
        for number in range(1 + len(self.plan.study.phases)):
            if number > 0:
                phase = self.later_phase(number, [result.config for result in history.before(number).latest()])
            trainings = phase.trainings
            for rung, fraction in enumerate(phase.fractions):
                this = Round(Stage(number, rung), halving.shortened(trainings, fraction, self.never_pruned))
                if not this.is_done(history):
                    return this
                trainings = halving.survivors(trainings, history.at(this.stage), self.plan)
        return None

    def _cost(self, config: Config) -> float:
        family = self.plan.families[config.family]
        return family.pack_seconds([Training(family, (config,), config.epochs)], self.plan.shape)

    def forecast(self) -> list[Round]:
        """It assumes that each phase is won by its costliest configuration."""
        rounds = []
        earlier: list[Config] = []
        phase = self.first_phase
        for number in range(1 + len(self.plan.study.phases)):
            if number > 0:
                earlier += [config for training in phase.trainings for config in training.configs]
                phase = self.later_phase(number, sorted(earlier, key=self._cost, reverse=True))
            rungs = halving.expected_rungs(phase.trainings, phase.fractions, self.never_pruned)
            rounds += [Round(Stage(number, rung), trainings) for rung, trainings in enumerate(rungs) if trainings]
        return rounds
