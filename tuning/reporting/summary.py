"""Scores the held-out rows, once, and merges them with the trials into the run's files."""

from __future__ import annotations

import importlib.metadata
import platform
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...models.ensemble import Ensemble
from ...models.problem import CLASSICAL, STATUSES, Outcome
from ...models.scores import decide
from ..development import Developed
from ..ledger import Ledger
from ..plan import Plan
from ..predictor import probability_columns
from ..sheets import write_table
from ..storage import FORMAT_VERSION, write_json
from . import diagnostics
from .evaluation import Predictions, interval, majority
from .leaderboard import trials_table
from .verdict import verdict, warnings_of


def held_out(tested: Sequence[Developed], model: Callable[[Developed], Ensemble]) -> Predictions:
    """Each split's model on that split's test rows, pooled."""
    parts = []
    for split in tested:
        ensemble, encoded = model(split), split.encoded
        p = split.predict(ensemble, encoded.test_x)
        parts.append(Predictions(encoded.test_y, p, decide(p, ensemble.threshold), encoded.test_patients))
    return Predictions.joined(parts)


def _predictions_table(tested: Sequence[Developed], held: Predictions, classes: list[str]) -> pd.DataFrame:
    labels = np.array(classes, dtype=object)
    table = pd.DataFrame({
        "row": np.concatenate([split.encoded.test.index for split in tested]),
        "split": np.concatenate([[split.encoded.name] * len(split.encoded.test_y) for split in tested]),
        "outcome": labels[held.y],
        "prediction": labels[held.predicted],
        **probability_columns(held.p, classes),
    })  # fmt: skip
    return table.sort_values("row")


def _families(developed: Sequence[Developed], tested: Sequence[Developed]) -> dict[str, Any]:
    """The best of each family that has a model in every split."""
    families = {}
    for family, best in sorted(developed[0].best.items()):
        if all(family in split.best for split in tested):
            held = held_out(tested, lambda split, family=family: split.fit([split.best[family]]))  # type: ignore[misc]
            families[family] = held.scores() | {"id": best.config.id, "params": best.config.params}
    return families


def _search(ledger: Ledger, outcomes: Sequence[Outcome], untried: Mapping[str, int] | None) -> dict[str, Any]:
    workers: Counter[str] = Counter(worker for worker, *_ in ledger.packs())
    return {
        "configurations": len(outcomes),
        **{status: sum(outcome.status == status for outcome in outcomes) for status in STATUSES},
        "not_tried": dict(untried or {}),
        "epochs_trained": ledger.spent_epochs(0),
        "epochs_in_grid": sum(o.config.epochs for o in outcomes if o.config.model not in CLASSICAL),
        "packs_by_worker": dict(workers),
        "training_seconds": round(sum(seconds for *_, seconds in ledger.packs()), 2),
    }


def write_results(
    folder: Path, plan: Plan, developed: Sequence[Developed], ledger: Ledger, details: dict[str, Any],
    untried: Mapping[str, int] | None,
) -> dict[str, Any]:  # fmt: skip
    """Write the tables and the report's details, and return the summary. `untried` is None if the search ended."""
    study, shipped, outcomes = plan.study, developed[0].shipped, ledger.latest(0)
    tested = [split for split in developed if len(split.encoded.test_y)]
    held, logistic = held_out(tested, lambda split: split.shipped), held_out(tested, Developed.reference)
    scores, baseline = held.scores(), logistic.scores()
    ours, theirs = held.resampled(study.seed), logistic.resampled(study.seed)
    summary: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "complete": untried is None,
        "target": study.target,
        "classes": plan.classes,
        "positive": study.positive,
        "features": developed[0].encoded.preparation.encoder.names,
        "validation": plan.validation,
        "metric": study.metric,
        "test_rows": len(held.y),
        "test": scores,
        "intervals": {name: interval(values) for name, values in ours.items()},
        "majority_baseline": majority(held, developed[0].encoded.problem.y).scores(),
        "logistic_baseline": baseline,
        "against_logistic": {
            name: {"difference": scores[name] - baseline[name], "interval": interval(ours[name] - theirs[name])}
            for name in ("auc", "average_precision", "log_loss")
        },
        "families": _families(developed, tested),
        "threshold": shipped.threshold,
        "members": {member.id: member.weight for member in shipped.members},
        "leaks": details["leaks"],
        "notes": details["notes"],
        "search": _search(ledger, outcomes, untried),
        "versions": {"python": platform.python_version()}
        | {name: importlib.metadata.version(name) for name in ("caretune", "ray", "torch", "scikit-learn")},
    }
    summary |= {
        "verdict": verdict(summary),
        "warnings": details["warnings"] + warnings_of(summary, developed, held, ledger),
    }
    strongest = [row["column"] for row in details["strongest"]] or summary["features"]
    subgroups = dict.fromkeys(filter(None, [*study.subgroups, study.site]))
    results = {
        "resamples": len(ours["auc"]),
        "curves": {plan.classes[k]: curves for k, curves in diagnostics.class_curves(held).items()},
        "confusion": diagnostics.confusion(held),
        "importance": diagnostics.permutation_importance(tested, strongest, study.seed),
        "completeness": diagnostics.by_completeness(tested, held, study.seed),
        "subgroups": {name: diagnostics.by_subgroup(tested, name, held, study.seed) for name in subgroups},
        "learning": {
            family: best.curve.astype(float).round(4).tolist()
            for family, best in sorted(developed[0].best.items())
            if best.curve is not None and family not in CLASSICAL
        },
    }
    write_json(folder / "details.json", details | {"results": results}, None)
    write_table(folder / "trials.csv", [trials_table(outcomes)])
    write_table(folder / "predictions.csv", [_predictions_table(tested, held, plan.classes)])
    return summary
