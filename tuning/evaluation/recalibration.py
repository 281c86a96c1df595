"""Updates a model's calibration on new patients, and measures by cross-validation what that gains."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...datasets.cohort.rows import Rows
from ...datasets.cohort.splits import assign_folds
from ...datasets.errors import InputError
from ...datasets.wording import rounded_within
from ...models.fitted import FittedModel
from ...models.forecast import Blended
from ...models.tasks.base import Metric
from ...models.tasks.results import Difference, Predictions
from ..storage.records import Recalibration
from .bootstrap import HeldOut
from .scoring import differences

FOLDS = 10
FEWEST_EVENTS = 10  # With fewer, an update would be mostly noise.


def _verdict(error: Metric, change: Difference) -> str:
    low, high = change.interval
    if high < 0:
        finding = "Recalibrating helps"
    elif low > 0:
        finding = "Recalibrating does harm here, so keep the saved model"
    else:
        finding = "Recalibrating is not shown to help"
    by, least, most = (rounded_within(value, high - low) for value in (change.difference, low, high))
    return (
        f"{finding}. By cross-validation, the error ({error.title}) changes by {by} (95% interval {least} to {most})."
    )


def recalibrate(
    model: FittedModel, blended: Blended, rows: Rows, held: HeldOut, settings: Mapping[str, Any]
) -> tuple[FittedModel, Recalibration]:
    """`blended` and `held` are the frozen model's for these rows. No row is scored by an update that saw it."""
    task = model.task
    y = rows.target.values
    if task.events(y) < FEWEST_EVENTS:
        raise InputError(
            f"These patients are too few to recalibrate on. That takes {task.fewest_rows_in_words(FEWEST_EVENTS)}. "
            "Without --recalibrate, the model can still be validated on them."
        )
    averaged = blended.averaged()

    def updated_on(own: Any) -> FittedModel:
        return replace(model, calibration=task.recalibrate(y[own], averaged[own], settings))

    p = np.empty_like(held.predictions.p)
    answers = np.empty_like(held.predictions.answers)
    fold = assign_folds(rows.target.strata, rows.patients, FOLDS, settings["seed"])
    for number in np.unique(fold):
        tested = fold == number
        without_them = updated_on(~tested)
        p[tested] = blended.calibrated_by(without_them)[tested]
        answers[tested] = without_them.calibration.decide(p[tested])
    after = replace(held, predictions=Predictions(y, p, answers))
    scores = after.scores()
    # An update fits means, so it is judged by an error that the true mean makes smallest.
    error = next(
        task.metrics[name] for name in task.selection_metrics if name in scores and task.metrics[name].lower_is_better
    )
    changes = differences(after, held, [error.name], settings["seed"])
    updated = updated_on(slice(None))
    return updated, Recalibration(
        folds=FOLDS,
        test={name: scores[name] for name in (error.name, *task.calibration_metrics)},
        against_frozen=changes,
        verdict=_verdict(error, changes[error.name]),
        threshold=updated.calibration.threshold,
    )
