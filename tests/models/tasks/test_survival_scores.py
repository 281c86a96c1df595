"""Every score of a time to an event, against R.

The values are from R 4.2 with survival 3.5.3, riskRegression 2022.11.28 and pec 2022.5.4, at the horizon 7.5:
`Score` for the AUC and both Brier scores, `survfit` for the observed risk and the net benefit, `concordance` with
`ymax`, `pec::cindex` for Uno's C with competing events, `glm` with prodlim's weights for calibration, and `coxph`.
"""

import numpy as np
import pytest
from followed import scored_cohort

from caretune.datasets.incidence import cumulative_incidence, cut_at
from caretune.models.families.cox import cox_coefficients
from caretune.models.tasks.results import Predictions, Resamples
from caretune.models.tasks.survival.diagnostics import diagnose, net_benefit
from caretune.models.tasks.survival.scores import HorizonScorer

HORIZON = 7.5
COHORTS = [(False, True), (False, False), (True, True), (True, False)]  # Competing, and tied.
FROM_R = {
    "auc": [0.722860115648, 0.730524806927, 0.726093200345, 0.725010394395],
    "brier": [0.208625317295, 0.207513213056, 0.207401217584, 0.208023924818],
    "scaled_brier": [0.134502996085, 0.149846603241, 0.082740347184, 0.093926675438],
    "observed_risk": [0.405378857491, 0.423117894476, 0.345434818882, 0.357130828881],
    "observed_expected": [0.902178466225, 0.940612103056, 0.768771852111, 0.793919577509],
    "calibration_slope": [0.884413441040, 0.872158777279, 0.941083163264, 0.889889201206],
    "concordance": [0.676444444444, 0.673836389281, 0.675460717750, 0.670178126796],
    # pec weighs tied times otherwise than survival does, so the third is left to the count of pairs below.
    "uno_concordance": [0.678231268666, 0.672747293355, None, 0.670385601274],
    "calibration_error": [0.044405131748, 0.034052928077, 0.103169423992, 0.090029297069],
    "net_benefit": [0.222285136502, 0.237837724242, 0.137798179535, 0.147939789879],
}
COX = [[1.608234, -0.401697], [1.731609, -0.389277], [1.640020, -0.248948], [1.704232, -0.324115]]


def outcome_and_risk(competing, tied):
    table = scored_cohort(competing=competing, tied=tied)
    return table[["time", "status"]].to_numpy(float), table.risk.to_numpy()


def scores_of(y, risk, weights=None, horizon=HORIZON):
    weights = np.ones((1, len(y))) if weights is None else weights
    return HorizonScorer(y, risk, horizon, with_concordance=True)(weights)


@pytest.mark.parametrize("case", range(4))
def test_scores_match_r(case):
    y, risk = outcome_and_risk(*COHORTS[case])
    ours = {name: values[0] for name, values in scores_of(y, risk).items()}
    found = diagnose(Predictions(y, risk[:, None], risk), None, None, Resamples(np.empty((0, len(y)))), [HORIZON])
    ours["calibration_error"] = found.curves.calibration_error[0]
    ours["net_benefit"] = net_benefit(y, HORIZON, risk, np.array([0.3]), np.ones((1, len(y))))[0, 0]
    expected = {name: values[case] for name, values in FROM_R.items() if values[case] is not None}
    assert {name: ours[name] for name in expected} == pytest.approx(expected, abs=1e-7)
    assert cumulative_incidence(y, np.array([HORIZON]))[0, 0] == pytest.approx(expected["observed_risk"])


@pytest.mark.parametrize("case", range(4))
def test_the_cox_model_matches_r(case):
    competing, tied = COHORTS[case]
    table = scored_cohort(competing=competing, tied=tied)
    ours = cox_coefficients(table[["risk", "other"]].to_numpy(), table.time.to_numpy(), table.status.to_numpy() == 1, 2)
    np.testing.assert_allclose(ours, COX[case], atol=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_concordance_is_a_count_of_pairs(seed):
    random = np.random.default_rng(seed)
    rows = int(random.integers(20, 70))
    y = np.column_stack([random.integers(0, 10, rows), random.integers(3, size=rows)]).astype(float)
    risk = random.integers(1, 6, rows) / 6
    scorer = HorizonScorer(y, risk, HORIZON, with_concordance=True)
    followed = scorer.at.weigh(np.ones((1, rows)))[1][0]
    times, endings = cut_at(y, HORIZON).T
    totals = np.zeros((2, 2))
    for case in np.flatnonzero(endings == 1):
        for other in range(rows):
            if times[other] > times[case] or (times[other] == times[case] and endings[other] == 0):
                weight = 1 / followed[case] ** 2
            elif endings[other] == 2:
                weight = 1 / (followed[case] * followed[other])
            else:
                continue
            totals += np.outer([1, weight], [(np.sign(risk[case] - risk[other]) + 1) / 2, 1])
    ours = scorer(np.ones((1, rows)))
    np.testing.assert_allclose([ours["concordance"][0], ours["uno_concordance"][0]], totals[:, 0] / totals[:, 1])


@pytest.mark.parametrize("case", range(4))
def test_a_weight_is_a_repeated_row(case):
    y, risk = outcome_and_risk(*COHORTS[case])
    weights = np.random.default_rng(case).poisson(1, (2, len(y)))
    weighted = scores_of(y, risk, weights.astype(float))
    for resample, times_drawn in enumerate(weights):
        repeated = scores_of(np.repeat(y, times_drawn, axis=0), np.repeat(risk, times_drawn))
        for name, values in repeated.items():
            assert weighted[name][resample] == pytest.approx(values[0], abs=0.06 if "calibration" in name else 1e-9), (
                name
            )


def test_follow_up_that_ends_at_the_horizon_for_everybody():
    """As when a registry records deaths within a year, and gives the survivors 365."""
    y, risk = outcome_and_risk(competing=True, tied=False)
    whole, cut = scores_of(y, risk), scores_of(cut_at(y, HORIZON), risk)
    assert all(np.isfinite(cut[name]) and cut[name] == whole[name] for name in whole)


def test_nothing_is_claimed_past_the_follow_up():
    y = np.array([[1, 1], [2, 0], [3, 1], [4, 0]], float)
    scores = scores_of(y, np.array([0.4, 0.3, 0.2, 0.1]), horizon=5)
    assert all(np.isnan(scores[name]) for name in ("auc", "brier", "observed_risk", "observed_expected"))
    np.testing.assert_array_equal(cumulative_incidence(y, np.array([0.5, 1, 4, 5])), [[0, 0.25, 0.625, np.nan]])
