"""Each split's models, made from the leaders of its search. Nothing is learned from a held-out row."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...datasets.arrays import Array
from ...datasets.cohort.splits import sample_rows
from ...datasets.preprocessing.population import Population
from ...datasets.wording import counted
from ...models.blend import Candidate, fit_blend
from ...models.equation import Equation
from ...models.equation_fitting import fit_equation
from ...models.fitted import FittedModel
from ...models.forecast import Forecaster, Inputs, completed_rows
from ...models.packs import trainings_of
from ...models.problem import with_every_stratum
from ...models.trials import Config, TrialResult
from ..errors import RunError
from ..search.ledger import Ledger
from ..study.matrices import SplitData
from ..study.plan import SearchPlan

REFERENCE_ROWS = 10_000  # A plain regression has settled by so many rows, and the driver fits it alone.
POPULATION_ROWS = 20_000
ROWS_FOR_THE_SLOPES = 1500
CAUSES_SHOWN = 3


@dataclass(frozen=True)
class SplitModels:
    data: SplitData
    shipped: FittedModel
    best_of_family: dict[str, Candidate]
    reference: FittedModel | None
    """The plain model to compare with. A split that holds out no row needs none."""
    threads: int = 1

    def alone(self, family: str) -> FittedModel:
        """The family's best configuration, calibrated as a model of its own."""
        return fit_blend([self.best_of_family[family]], self.data.problem)

    def predict(self, x: Array) -> Array:
        return self.shipped.predict(x, threads=self.threads)

    @functools.cached_property
    def _sample(self) -> tuple[Array, Array]:
        rows, positions = self.data.sample()
        return self.data.preparation.encoder.values(rows.frame), positions

    @property
    def sampled_values(self) -> Array:
        """The features' values (features, rows) in the development rows, or in a sample of very many."""
        return self._sample[0]

    @functools.cached_property
    def population(self) -> Population:
        values, positions = self._sample
        rows = np.random.default_rng(0).permutation(len(positions))[:POPULATION_ROWS]
        strata = self.data.strata
        return Population.fit(self.data.preparation.encoder, values[:, rows], strata[positions[rows]], len(strata))

    def forecaster(self) -> Forecaster:
        rows = np.random.default_rng(0).permutation(self.sampled_values.shape[1])[:ROWS_FOR_THE_SLOPES]
        return Forecaster.fit(self.population, self.shipped, self.sampled_values[:, rows])

    @functools.cached_property
    def equation(self) -> Equation:
        values, positions = self._sample
        problem = self.data.problem
        features = self.data.preparation.encoder.features
        return fit_equation(problem.task, features, values, problem.y[positions], problem.fold[positions])

    @functools.cached_property
    def _held_out_inputs(self) -> Inputs:
        encoder = self.data.preparation.encoder
        values = encoder.values(self.data.held_out.frame)
        completed = (
            list(completed_rows(self.population.with_these(values), values)) if encoder.gaps(values).any() else []
        )
        return Inputs(self.data.held_out_x, completed)

    def held_out_predictions(self, model: FittedModel) -> Array:
        """Those of one of this split's models, as `predict` would make them."""
        return self._held_out_inputs.blended(model, threads=self.threads).calibrated_by(model)

    def held_out_equation(self) -> Array:
        """The equation's results for the held-out rows."""
        sums = self.equation.sums(self.data.preparation.encoder.features, self.data.held_out.frame)
        return self.data.problem.task.regression.results(sums)


def _fit_reference(data: SplitData, plan: SearchPlan) -> FittedModel:
    """For a search that did not try the task's reference family: that family, tuned here on the same folds."""
    whole = data.problem
    rows = sample_rows(data.strata, REFERENCE_ROWS)
    trainable = with_every_stratum(whole.trainable[rows], data.strata[rows], whole.fold[rows])
    problem = replace(whole, x=whole.x[rows], y=whole.y[rows], fold=whole.fold[rows], trainable=trainable)
    family = plan.families[plan.task.reference_family]
    configs = [Config.of(family.name, params) for params in plan.task.reference_params]
    trainer = family.trainer(problem, trainings_of(configs, plan.families), "cpu", watched=False)
    while not trainer.finished:
        trainer.advance()
    best = min(trainer.results(), key=lambda result: plan.ranking.tie_breaker.sort_key(result.scores))
    return fit_blend([Candidate.of(best, family, problem)], problem)


def _split_models(data: SplitData, leaders: Sequence[TrialResult], plan: SearchPlan) -> SplitModels:
    """`leaders` come best first."""
    candidates = [Candidate.of(leader, plan.families[leader.config.family], data.problem) for leader in leaders]
    shipped = fit_blend(candidates if plan.study.blend else candidates[:1], data.problem)
    best_of_family = {candidate.result.config.family: candidate for candidate in reversed(candidates)}
    if not len(data.held_out):
        reference = None
    elif plan.task.reference_family in best_of_family:
        reference = fit_blend([best_of_family[plan.task.reference_family]], data.problem)
    else:
        reference = _fit_reference(data, plan)
    return SplitModels(data, shipped, best_of_family, reference)


def failure_causes(results: Sequence[TrialResult]) -> str:
    """Each distinct cause once, on lines of its own."""
    causes = list(dict.fromkeys(result.note for result in results if result.status == "failed"))
    lines = causes[:CAUSES_SHOWN]
    if len(causes) > CAUSES_SHOWN:
        lines.append(f"and {counted(len(causes) - CAUSES_SHOWN, 'other cause')}")
    return "\n".join(lines)


def _no_model(results: Sequence[TrialResult]) -> RunError:
    diverged = sum(result.status == "diverged" for result in results)
    message = (
        f"No configuration gave a model: of {len(results)}, {diverged} diverged and {len(results) - diverged} failed."
    )
    if diverged:
        message += " Lower `learning_rate`."
    return RunError(f"{message}\n{failure_causes(results)}".rstrip())


def fit_split_models(
    plan: SearchPlan, splits: Sequence[SplitData], ledger: Ledger, threads: int = 1
) -> list[SplitModels]:
    models = []
    for split, data in enumerate(splits):
        leaders = ledger.leaders(split)
        if not leaders:
            ledger.forget_failures()
            raise _no_model(ledger.history(split).latest())
        models.append(replace(_split_models(data, leaders, plan), threads=threads))
    return models
