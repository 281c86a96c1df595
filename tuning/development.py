"""Each split's models, from the search's leaders: the shipped blend, and the regression that it is compared with."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..datasets.errors import counted
from ..datasets.splits import sample_rows
from ..models.ensemble import Ensemble, fit_ensemble
from ..models.families import Predict, predictor_for, trainer_for
from ..models.problem import Array, Config, Outcome, Training
from .folder import RunError
from .ledger import Ledger
from .matrices import Encoded, with_every_class
from .plan import Plan

BLENDED_LEADERS = 2  # Of each family.
REFERENCE_C, REFERENCE_ROWS = (0.01, 0.1, 1.0), 10_000


class Developed:
    """One split's models, from its leaders."""

    def __init__(self, encoded: Encoded, leaders: Sequence[Outcome], plan: Plan) -> None:
        self.encoded, self.study = encoded, plan.study
        self.leaders = {leader.config.id: leader for leader in leaders}
        self.best = {leader.config.model: leader for leader in reversed(leaders)}
        self.shipped = self.fit(leaders if plan.study.blend else leaders[:1])
        self._predictors: dict[str, Predict] = {}

    def fit(self, leaders: Sequence[Outcome]) -> Ensemble:
        return fit_ensemble(leaders, self.encoded.problem.y, self.study.sensitivity, self.study.seed)

    def predict(self, ensemble: Ensemble, x: Array) -> Array:
        problem = self.encoded.problem
        for member in ensemble.members:
            if member.id not in self._predictors:
                weights, source = self.leaders[member.id].weights or {}, problem.sources.get(member.model)
                self._predictors[member.id] = predictor_for(member.config, weights, problem.shape, source)
        return ensemble.combine([self._predictors[member.id](x) for member in ensemble.members])

    def reference(self) -> Ensemble:
        """Logistic regression, to compare with: the search's own, or else one fitted here on the same folds."""
        if "logistic" in self.best:
            return self.fit([self.best["logistic"]])
        whole = self.encoded.problem
        rows = sample_rows(whole.y, REFERENCE_ROWS)
        y, fold = whole.y[rows], whole.fold[rows]
        problem = replace(
            whole, x=whole.x[rows], y=y, fold=fold, trainable=with_every_class(whole.trainable[rows], y, fold)
        )
        trainer = trainer_for(problem, [Training((Config.of("logistic", {"c": c}),), 0) for c in REFERENCE_C], "cpu")
        while not trainer.finished:
            trainer.advance()
        best = min(trainer.outcomes(), key=lambda outcome: outcome.scores["log_loss"])
        self.leaders[best.config.id] = best
        return fit_ensemble([best], y, self.study.sensitivity, self.study.seed)


def failure_causes(outcomes: Sequence[Outcome]) -> str:
    """Each distinct cause once."""
    causes = list(dict.fromkeys(outcome.note for outcome in outcomes if outcome.status == "failed"))
    return "\n".join(causes[:3]) + (f"\nand {counted(len(causes) - 3, 'other cause')}" if len(causes) > 3 else "")


def develop(plan: Plan, encoded: Sequence[Encoded], ledger: Ledger) -> list[Developed]:
    developed = []
    for split, each in enumerate(encoded):
        if not (leaders := ledger.leaders(split)):
            outcomes = ledger.latest(split)
            diverged = sum(outcome.status == "diverged" for outcome in outcomes)
            ledger.forget_failures()
            raise RunError(
                f"No configuration gave a model: of {len(outcomes)}, {diverged} diverged and "
                f"{len(outcomes) - diverged} failed. "
                + ("Lower `learning_rate`. " if diverged else "")
                + f"\n{failure_causes(outcomes)}".rstrip()
            )
        developed.append(Developed(each, leaders, plan))
    return developed
