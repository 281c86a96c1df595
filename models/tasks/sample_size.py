"""The fewest patients that a regression should be developed on, by the criteria of Riley and colleagues (2019, 2020).

They need the share of the variation that the model is expected to explain. Before a study nobody knows it, and 15% of
the most that is possible is the custom.
"""

from __future__ import annotations

import math

SHRINKAGE = 0.9
OPTIMISM = 0.05
MARGIN_OF_A_RISK = 0.05
USUAL_SHARE_EXPLAINED = 0.15
ROWS_FOR_A_RESIDUAL_SPREAD = 234  # So many, beside one for each parameter, give it to within a tenth.

Needs = dict[str, int]
"""By what it ensures, in words, a number of patients."""
LITTLE_OVERFITTING = "Effects need shrinking by a tenth at most"
LITTLE_OPTIMISM = "The apparent R² is too high by 0.05 at most"


def _for_a_likelihood(parameters: int, highest_r2: float, r2: float | None) -> Needs:
    """Both are Cox and Snell's R²."""
    expected = USUAL_SHARE_EXPLAINED * highest_r2 if r2 is None else r2

    def rows_for(shrinkage: float) -> int:
        return math.ceil(parameters / ((shrinkage - 1) * math.log(1 - expected / shrinkage)))

    return {
        LITTLE_OVERFITTING: rows_for(SHRINKAGE),
        LITTLE_OPTIMISM: rows_for(expected / (expected + OPTIMISM * highest_r2)),
    }


def for_two_classes(parameters: int, prevalence: float, r2: float | None = None) -> Needs:
    log_likelihood = prevalence * math.log(prevalence) + (1 - prevalence) * math.log(1 - prevalence)
    for_the_risk = math.ceil((1.96 / MARGIN_OF_A_RISK) ** 2 * prevalence * (1 - prevalence))
    needs = _for_a_likelihood(parameters, 1 - math.exp(2 * log_likelihood), r2)
    return needs | {"The overall risk is known to within 0.05": for_the_risk}


def for_a_time_to_an_event(parameters: int, events_a_patient: float, r2: float | None = None) -> Needs:
    log_likelihood = events_a_patient * math.log(events_a_patient) - events_a_patient
    return _for_a_likelihood(parameters, 1 - math.exp(2 * log_likelihood), r2)


def for_a_number(parameters: int, r2: float = USUAL_SHARE_EXPLAINED) -> Needs:
    def shrinkage(rows: int) -> float:
        apparent_r2 = (r2 * (rows - parameters - 1) + parameters) / (rows - 1)
        return 1 + (parameters - 2) / (rows * math.log(1 - apparent_r2))

    rows = 2 * parameters + 2  # With fewer, the formula above does not hold.
    while shrinkage(rows) < SHRINKAGE:
        rows += 1
    return {
        LITTLE_OVERFITTING: rows,
        LITTLE_OPTIMISM: math.ceil(1 + parameters * (1 - r2) / OPTIMISM),
        "The spread of the errors is known to within a tenth": ROWS_FOR_A_RESIDUAL_SPREAD + parameters,
    }
