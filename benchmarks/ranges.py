"""How often a patient's 90% range holds their true risk, on simulated cohorts in which that risk is known.

The true risk is the one that all of a patient's values give, also those that the model is not shown. For a continuous
outcome, the range should hold the patient's own value. The default search is trained in this process.
"""

import multiprocessing

import numpy as np
import pandas as pd
from harness import CORES, arguments, print_table, remembered
from without_ray import fit_here, one_core

from caretune.tuning.study.loading import load_study
from caretune.tuning.study.study import make_study

NEW_PATIENTS = 1500
CASES = [("classes", 300), ("classes", 3000), ("survival", 300), ("survival", 3000), ("continuous", 1000)]
STRONGEST = "x0"  # It is never empty in development.


def simulate(cohort, random, rows, outcome):
    """The table, and the truth for each patient. Each `cohort` has its own correlations and effects."""
    design = np.random.default_rng(cohort)
    loadings = design.normal(0, 0.6, (3, 10))
    z = random.normal(size=(rows, 3)) @ loadings + random.normal(size=(rows, 10))
    z /= np.sqrt(1 + (loadings**2).sum(0))
    ward = np.digitize(z[:, 9], [-0.5, 0.7])
    score = z[:, 0] + z[:, 1:5] @ design.normal(0, 0.4, 4) + 0.5 * (ward == 2)
    score += design.uniform(0, 0.3) * (z[:, 1] ** 2 - 1) + design.uniform(0, 0.4) * z[:, 2] * z[:, 3]
    table = pd.DataFrame(z[:, :9]).add_prefix("x").assign(x0=np.exp(z[:, 0]), x4=z[:, 4].round())
    table = table.mask((random.random(table.shape) < 0.25) & (np.arange(9) % 2 == 1))
    table["ward"] = pd.Categorical(np.array(list("abc"))[ward])
    if outcome == "continuous":
        truth = score + random.normal(size=rows)
        return table.assign(target=truth), truth
    if outcome == "classes":
        truth = 1 / (1 + np.exp(1.3 - score))
        return table.assign(target=(random.random(rows) < truth).astype(int)), truth
    rate = 0.3 * np.exp(0.7 * score)
    ends, last_seen = random.exponential(1 / rate), 3 * random.random(rows)
    return table.assign(duration=np.minimum(ends, last_seen), target=(ends <= last_seen).astype(int)), -np.expm1(-rate)


def fitted(outcome, rows, cohort, preset="default"):
    """The model, and new patients' values with their truth."""
    random = np.random.default_rng([cohort, rows])
    table, test = (simulate(cohort, random, size, outcome)[0] for size in (rows, 200))
    settings = {"target": "target", "not_leaks": "all", "preset": preset, "test": "a table"}
    settings |= {"duration": "duration", "horizon": 1} if outcome == "survival" else {}
    (models,) = fit_here(*load_study(make_study(None, settings), table, test))
    new, truth = simulate(cohort, random, NEW_PATIENTS, outcome)
    return models.forecaster(), models.population.encoder.values(new), truth


def judge(forecaster, values, truth):
    """Coverage with no gap, with the usual gaps, and without the strongest predictor. Then what lacking it moves."""
    encoder = forecaster.population.encoder
    blanked = values.copy()
    blanked[encoder.names.index(STRONGEST)] = np.nan
    found = []
    for own in (values, blanked):
        p, answers, ends = forecaster.forecast(own)
        lower, upper = p.T[1:] if ends is None else ends
        column = forecaster.fitted.task.headline_columns(answers)[0]
        found.append(((lower <= truth) & (truth <= upper), p[:, column].mean()))
    (holds, mean), (holds_without, mean_without) = found
    by_median = forecaster.fitted.predict(encoder.encode_values(blanked))[:, column].mean()
    has_gaps = np.isnan(values).any(0)
    coverage = [holds[~has_gaps].mean(), holds[has_gaps].mean(), holds_without.mean()]
    return [*map(float, coverage), float(abs(mean_without - mean)), float(abs(by_median - mean))]


def on_a_cohort(outcome, rows, cohort):
    return judge(*fitted(outcome, rows, cohort))


def main():
    args = arguments(__doc__, cohorts=10)
    lines = []
    with multiprocessing.get_context("spawn").Pool(CORES, one_core) as pool:
        for outcome, rows in CASES:
            work = [(outcome, rows, cohort) for cohort in range(args.cohorts)]
            found = remembered(args, f"ranges-{outcome}-{rows}", lambda work=work: pool.starmap(on_a_cohort, work))
            coverage, shifts = np.split(np.array(found), [3], axis=1)
            spans = (f"{own.mean():.0%} ({own.min():.0%})" for own in coverage.T)
            lines.append([outcome, f"{rows:,}", *spans, *(f"{own.mean():.3f} ({own.max():.3f})" for own in shifts.T)])
    covered = ["No gap", "The usual gaps", "Without the strongest"]
    print_table(["Outcome", "Rows", *covered, "Its mean moves by", "Filled with the median"], lines)


if __name__ == "__main__":
    main()
