"""Makes sure that a resumed search builds only on results that were trained on the very matrices that it has now.

The same file and study can give other matrices after an upgrade, if cells are read or encoded in a new way. Old
weights would then be shipped beside an encoding that they never saw.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...models.problem import Problem
from ...models.trials import TrialResult
from ..study.identity import search_fingerprint
from ..study.plan import SearchPlan
from .ledger import Ledger

REPLAYED_ROWS = 2000
ROUNDING = 2e-3  # A GPU's predictions differ from a CPU's by up to about this much.


def _repeats_its_predictions(leader: TrialResult, plan: SearchPlan, problem: Problem) -> bool:
    """Whether the saved weights, given today's matrix, repeat the saved out-of-fold predictions and their loss."""
    saved = leader.out_of_fold
    if saved is None or leader.weights is None or len(saved) != len(problem.y):
        return False
    rows = np.arange(0, len(saved), 1 + len(saved) // REPLAYED_ROWS)
    try:
        predict = plan.families[leader.config.family].predictor(
            leader.config, leader.weights, problem.shape, problem.task
        )
        by_fold = predict(problem.x[rows])
    except ValueError, RuntimeError:  # The weights are for a matrix of another width.
        return False
    replayed = by_fold[problem.fold[rows], np.arange(len(rows))]
    loss = plan.ranking.tie_breaker.name
    same_loss = np.isclose(problem.task.selection_scores(problem.y, saved)[loss], leader.scores[loss])
    return bool(same_loss and np.allclose(replayed, saved[rows], rtol=0, atol=ROUNDING))


def discard_stale_results(ledger: Ledger, plan: SearchPlan, problems: Sequence[Problem]) -> bool:
    """Forget the results of each split that has changed, and say whether there were any."""
    discarded = False
    for split, problem in enumerate(problems):
        fingerprint = search_fingerprint(plan, problem)
        recorded = ledger.fingerprint(split)
        if recorded == fingerprint:
            continue
        # A ledger in format 1 has no fingerprint, so its models must show that they still fit.
        leaders = ledger.leaders(split) if recorded is None else []
        still_fits = bool(leaders) and all(_repeats_its_predictions(leader, plan, problem) for leader in leaders)
        if ledger.history(split).stages and not still_fits:
            discarded = True
        ledger.set_fingerprint(split, fingerprint, keep_results=still_fits)
    return discarded
