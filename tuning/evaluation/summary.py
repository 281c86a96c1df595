"""Scores the held-out rows, once, and gathers all that a run has found."""

from __future__ import annotations

import functools
import importlib.metadata
import platform
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from ...datasets.arrays import Array
from ...datasets.cohort.splits import SHIPPED
from ...datasets.preprocessing.drift import Drift
from ...models.tasks.results import Difference, HeldOutScores, Predictions
from ..search.ledger import Ledger
from ..search.loop import SearchEnd
from ..storage.records import Details, FamilyBest, HeldOutDetails, Summary
from ..storage.trials_table import trials_table
from ..study.plan import SearchPlan
from .bootstrap import HeldOut, interval, of_shipped_model, pooled
from .importance import permutation_importance
from .search_summary import search_counts, search_warnings
from .split_models import SplitModels
from .subgroups import Subgroups

CITED_PACKAGES = ("caretune", "ray", "torch", "scikit-learn")


@dataclass(frozen=True)
class Findings:
    summary: Summary
    details: Details
    trials: pd.DataFrame
    predictions: pd.DataFrame


def _scores(held: HeldOut, reference: HeldOut, development_y: Array, seed: int) -> tuple[HeldOutScores, int]:
    """The shipped model's scores beside the others', and the number of resamples behind their intervals."""
    task = held.task
    ours = held.scores()
    theirs = reference.scores()
    our_resamples = held.resampled(seed)
    their_resamples = reference.resampled(seed)
    y = held.predictions.y
    baseline = replace(held, predictions=Predictions(y, *task.baseline(development_y, len(y))))
    scores = HeldOutScores(
        model=ours,
        intervals={name: interval(values) for name, values in our_resamples.items()},
        baseline=baseline.scores(),
        reference=theirs,
        against_reference={
            name: Difference(ours[name] - theirs[name], interval(our_resamples[name] - their_resamples[name]))
            for name in task.compared_metrics
        },
    )
    return scores, len(our_resamples[task.headline_metric])


def _best_of_each_family(shipped: SplitModels, tested: Sequence[SplitModels]) -> dict[str, FamilyBest]:
    """For each family that has a model in every split."""
    families = {}
    for family, best in sorted(shipped.best_of_family.items()):
        if all(family in split.best_of_family for split in tested):
            scores = pooled(tested, functools.partial(SplitModels.alone, family=family)).scores()
            families[family] = FamilyBest(scores=scores, id=best.result.config.id, params=best.result.config.params)
    return families


def _learning_curves(shipped: SplitModels) -> dict[str, list[list[float]]]:
    return {
        family: best.result.curve.astype(float).round(4).tolist()
        for family, best in sorted(shipped.best_of_family.items())
        if best.result.curve is not None and best.models.family.trains_by_epoch
    }


def _predictions_table(tested: Sequence[SplitModels], held: HeldOut) -> pd.DataFrame:
    where = {
        "row": np.concatenate([split.data.held_out.frame.index for split in tested]),
        "split": np.concatenate([[split.data.name] * len(split.data.held_out) for split in tested]),
    }
    return pd.DataFrame(where | held.task.held_out_columns(held.predictions)).sort_values("row")


def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: importlib.metadata.version(name) for name in CITED_PACKAGES}


def evaluate(
    plan: SearchPlan, models: Sequence[SplitModels], ledger: Ledger, end: SearchEnd, details: Details, validation: str
) -> Findings:
    """`details` describe the table, and come back with the results added."""
    study = plan.study
    shipped = models[SHIPPED]
    task = shipped.data.problem.task
    encoder = shipped.data.preparation.encoder
    tested = [split for split in models if len(split.data.held_out)]
    held = of_shipped_model(models)
    reference = pooled(tested, lambda split: split.reference)
    scores, resamples = _scores(held, reference, shipped.data.problem.y, study.seed)

    warnings = [*details.warnings, *plan.remarks, *search_warnings(plan, ledger, end)]
    warnings += task.warnings(scores, held.predictions, shipped.data.problem, len(encoder.names))
    if validation == "external":
        warnings += [f"In the test file: {note}" for note in Drift(encoder).add(shipped.data.held_out.frame).notes()]
    summary = Summary(
        complete=end.complete,
        outcome=task.name,
        target=study.target,
        features=encoder.names,
        validation=validation,
        metric=plan.ranking.metric.name,
        test_rows=len(held.patients),
        scored_before=ledger.times_scored(),
        test=scores.model,
        intervals=scores.intervals,
        baseline=scores.baseline,
        reference=scores.reference,
        against_reference=scores.against_reference,
        families=_best_of_each_family(shipped, tested),
        shares={component.models.config.id: component.share for component in shipped.shipped.components},
        leaks=details.leaks,
        notes=details.notes,
        search=search_counts(plan, ledger, end),
        versions=_versions(),
        verdict=task.verdict(scores),
        warnings=warnings,
        **task.summary_keys(shipped.shipped.calibration),
    )

    subgroups = Subgroups(tested, held, study.seed)
    subgroup_columns = [*study.subgroups, study.site] if study.site else study.subgroups
    strongest = [each.column for each in details.strongest] or encoder.names
    results = HeldOutDetails(
        resamples=resamples,
        diagnostics=asdict(task.diagnose(held.predictions, held.for_bands(study.seed))),
        importance=permutation_importance(tested, strongest, study.seed),
        completeness=subgroups.by_completeness(),
        subgroups={name: subgroups.by_column(name) for name in subgroup_columns},
        learning=_learning_curves(shipped),
        progress=[(round(seconds, 2), score) for seconds, score in ledger.progress()],
    )
    trials = trials_table(ledger.history(SHIPPED).latest(), task.recorded_metrics(plan.ranking))
    return Findings(summary, details.model_copy(update={"results": results}), trials, _predictions_table(tested, held))
