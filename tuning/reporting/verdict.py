"""What a run's scores mean, in plain sentences."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...datasets.drift import Drift
from ...datasets.errors import counted
from ..development import Developed, failure_causes
from ..ledger import Ledger
from .evaluation import Predictions

EVENTS_A_PREDICTOR = 10
FEW_TEST_EVENTS = 30


def verdict(summary: Mapping[str, Any]) -> str:
    low, high = summary["intervals"]["auc"]
    scored = f"its held-out AUC is {summary['test']['auc']:.3f} (95% interval {low:.3f} to {high:.3f})"
    if not low > 0.5:
        return f"The model is no better than chance: {scored}, and guessing scores 0.5."
    gain = summary["against_logistic"]["auc"]
    low, high = gain["interval"]
    how = "better than" if low > 0 else "worse than" if high < 0 else "not clearly different from"
    beside = f" It is {how} logistic regression ({gain['difference']:+.3f} in AUC, interval {low:+.3f} to {high:+.3f})."
    itself = summary["test"] == summary["logistic_baseline"]
    return f"The model is better than chance: {scored}." + (" It is a logistic regression." if itself else beside)


def warnings_of(
    summary: Mapping[str, Any], developed: Sequence[Developed], held: Predictions, ledger: Ledger
) -> list[str]:
    warnings, encoded = [], developed[0].encoded
    if not summary["complete"]:
        untried = ", ".join(f"{n:,} {family}" for family, n in summary["search"]["not_tried"].items())
        warnings.append(
            "The time limit ended the search early. "
            + (f"Configurations not tried: {untried}. " if untried else "Some configurations did not finish. ")
            + "The same command goes on with it."
        )
    everything = [outcome for split in range(len(developed)) for outcome in ledger.latest(split)]
    if failed := sum(outcome.status == "failed" for outcome in everything):
        warnings.append(f"{failed:,} of {len(everything):,} configurations failed:\n{failure_causes(everything)}")
    if not summary["intervals"]["auc"][0] > 0.5:
        warnings.append("The model is no better than chance: the interval of its held-out AUC reaches 0.5.")
    elif summary["test"]["log_loss"] >= summary["majority_baseline"]["log_loss"]:
        warnings.append("No gain over the baseline: the held-out log loss is no lower than that of the prevalence.")
    events, predictors = int(np.bincount(encoded.problem.y).min()), len(summary["features"])
    if events < EVENTS_A_PREDICTOR * predictors:
        warnings.append(
            f"Few events for the predictors: the rarest class has {counted(events, 'development row')} for "
            f"{counted(predictors, 'predictor')}, so the model may change much with new data."
        )
    if (tested := int(np.bincount(held.y, minlength=held.p.shape[1]).min())) < FEW_TEST_EVENTS:
        warnings.append(
            f"The rarest class has only {counted(tested, 'held-out row')}, so trust the intervals, not the scores."
        )
    if summary["validation"] == "external":
        warnings += [
            f"In the test file: {note}" for note in Drift(encoded.preparation.encoder).add(encoded.test).notes()
        ]
    return warnings
