"""Scores the held-out rows, once, and gathers all that a run has found."""

from __future__ import annotations

import functools
import importlib.metadata
import platform
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from ...datasets.arrays import Array
from ...datasets.cohort.splits import SHIPPED
from ...datasets.preprocessing.drift import Drift
from ..search.ledger import Ledger
from ..search.loop import SearchEnd
from ..storage.records import Details, FamilyBest, HeldOutDetails, Subgroup, Summary
from ..storage.trials_table import trials_table
from ..study.plan import SearchPlan
from .bootstrap import HeldOut, of_shipped_model, pooled
from .dependence import dependences
from .equations import equation_columns, equation_scores, worked_example
from .importance import permutation_importance
from .scoring import held_out_scores
from .search_summary import search_counts, search_warnings
from .split_models import SplitModels
from .subgroups import Subgroups, columns_for_subgroups

CITED_PACKAGES = ("caretune", "ray", "torch", "scikit-learn")


@dataclass(frozen=True)
class Findings:
    summary: Summary
    details: Details
    trials: pd.DataFrame
    predictions: pd.DataFrame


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


def _predictions_table(tested: Sequence[SplitModels], held: HeldOut, by_equation: Array) -> pd.DataFrame:
    where = {
        "row": np.concatenate([split.data.held_out.frame.index for split in tested]),
        "split": np.concatenate([[split.data.name] * len(split.data.held_out) for split in tested]),
    }
    columns = where | held.task.held_out_columns(held.predictions) | equation_columns(held.task, by_equation)
    return pd.DataFrame(columns).sort_values("row")


def _subgroups(
    tested: Sequence[SplitModels], subgroups: Subgroups, columns: Sequence[str]
) -> tuple[list[Subgroup], dict[str, list[Subgroup]]]:
    """By how complete a row is, and by each of these columns."""
    splits = [split.data for split in tested]
    empty = np.concatenate([each.preparation.encoder.gap_share(each.held_out.frame) for each in splits])
    complete = np.concatenate([each.preparation.selection.complete(each.held_out.frame) for each in splits])
    cells = {name: pd.concat([each.held_out.frame[name] for each in splits], ignore_index=True) for name in columns}
    return subgroups.by_emptiness(empty, complete), {name: subgroups.by_cells(own) for name, own in cells.items()}


def versions() -> dict[str, str]:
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
    first, *later = (split.data.held_out.target for split in tested)
    target = first.followed_by(later)
    scores = held_out_scores(held, target, reference, shipped.data.problem.y, study.seed)
    by_equation = np.concatenate([split.held_out_equation() for split in tested])

    warnings = [*details.warnings, *plan.remarks, *search_warnings(plan, ledger, end)]
    warnings += task.warnings(scores, held.predictions.y)
    warnings += task.development_warnings(shipped.data.problem.y, len(encoder.names))
    if validation == "external":
        warnings += [f"In the test file: {note}" for note in Drift.of(encoder, shipped.data.held_out.frame).notes()]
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
        equation=equation_scores(held, by_equation, study.seed),
        families=_best_of_each_family(shipped, tested),
        shares={component.models.config.id: component.share for component in shipped.shipped.components},
        leaks=details.leaks,
        notes=details.notes,
        search=search_counts(plan, ledger, end),
        versions=versions(),
        verdict=task.verdict(scores),
        warnings=warnings,
        **task.summary_keys(shipped.shipped.calibration),
    )

    strongest = [each.column for each in details.strongest]
    importance = permutation_importance(tested, shipped.population, strongest, study.seed)
    by_importance = [each.column for each in importance if each.column in encoder.names]
    completeness, subgroups = _subgroups(
        tested, Subgroups(target, held, study.seed), columns_for_subgroups(study, by_importance)
    )
    threshold = shipped.shipped.calibration.threshold
    diagnostics = task.diagnose(held.predictions, reference.predictions.p, threshold, held.for_bands(study.seed))
    results = HeldOutDetails(
        resamples=held.resample_count(),
        diagnostics=asdict(diagnostics),
        importance=importance,
        dependences=dependences(shipped, by_importance),
        equation=shipped.equation,
        example=worked_example(shipped.equation, shipped.population, task),
        completeness=completeness,
        subgroups=subgroups,
        learning=_learning_curves(shipped),
        progress=[(round(seconds, 2), score) for seconds, score in ledger.progress()],
    )
    return Findings(
        summary=summary,
        details=details.model_copy(update={"results": results}),
        trials=trials_table(ledger.history(SHIPPED).latest(), task.recorded_metrics(plan.ranking)),
        predictions=_predictions_table(tested, held, by_equation),
    )
