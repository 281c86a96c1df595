"""Whether risks are unbiased, and their scores' intervals hold, on simulated patients of whom 60% are censored.

The true risk of each patient is known. A true score is the shipped model's on 20,000 new patients who are never
censored. To afford many cohorts the search is a small one, and is trained in this process.
"""

import multiprocessing

import numpy as np
import pandas as pd
from harness import CORES, arguments, print_table, remembered
from intervals import MODELS
from without_ray import fit_here, one_core

from caretune.models.tasks.results import Predictions
from caretune.tuning.evaluation.bootstrap import interval, of_shipped_model
from caretune.tuning.study.loading import load_study
from caretune.tuning.study.study import make_study

HORIZON = 1.0
SEARCH = {"cox": {"alpha": [3, 30]}, "ann": MODELS["ann"], "extra_trees": {"trees": 10, "min_samples_leaf": 20}}
# Rows, the competing events' usual rate, the longest follow-up, and the validation.
CASES = {
    "Holdout": (1500, 0.0, 2.15, "holdout"),
    "Holdout, competing events": (1500, 0.15, 1.62, "holdout"),
    "Nested": (400, 0.0, 2.15, "nested"),
}
SCORES = ("auc", "scaled_brier", "concordance", "uno_concordance", "observed_expected", "calibration_slope")


def simulate(random, rows, competing, longest):
    """The table, and each patient's true risk. The hazards rise with time."""
    x = random.normal(size=(rows, 8))
    rate = 0.45 * np.exp(0.4 * x[:, :4].sum(1))
    either = rate + competing * np.exp(0.5 * x[:, 3:5].sum(1))
    ends = (random.exponential(size=rows) / either) ** (1 / 1.3)
    cause = np.where(random.random(rows) < rate / either, 1, 2)
    last_seen = longest * random.random(rows)
    table = pd.DataFrame(x).add_prefix("x").mask(random.random(x.shape) < 0.2)
    table = table.assign(duration=np.minimum(ends, last_seen), event=np.where(ends <= last_seen, cause, 0))
    return table, rate / either * (1 - np.exp(-either * HORIZON**1.3))


def cohort(case, seed):
    """The share that is censored, the mean risk and the true one, and whether each score's interval holds."""
    rows, competing, longest, validation = CASES[case]
    random = np.random.default_rng(seed)
    table, _ = simulate(random, rows, competing, longest)
    settings = {"target": "event", "duration": "duration", "horizon": HORIZON, "validation": validation}
    models = fit_here(*load_study(make_study(None, settings | {"models": SEARCH, "blend": True, "seed": seed}), table))
    resampled = of_shipped_model(models).resampled(seed)

    new, true_risk = simulate(random, 20_000, competing, longest=1e9)
    model = models[0].shipped
    p = model.predict(models[0].data.preparation.encoder.encode(new))
    truth = model.task.scorer(Predictions(new[["duration", "event"]].to_numpy(), p, p[:, 0]))(np.ones((1, len(p))))
    covered = [int(np.digitize(truth[name][0], interval(resampled[name])) == 1) for name in SCORES]
    return float(np.mean(table.event == 0)), float(p[:, 0].mean()), float(true_risk.mean()), *covered


def main():
    args = arguments(__doc__, cohorts=100)
    rows = []
    with multiprocessing.get_context("spawn").Pool(CORES, one_core) as pool:
        for case, (size, *_) in CASES.items():
            work = [(case, seed) for seed in range(args.cohorts)]
            results = np.array(remembered(args, f"censoring-{case}", lambda work=work: pool.starmap(cohort, work)))
            censored, predicted, true, *covered = results.mean(0)
            error = (results[:, 1] - results[:, 2]).std() / np.sqrt(len(results))
            risks = [f"{true:.3f}", f"{predicted:.3f} ± {error:.3f}"]
            rows.append([case, size, f"{censored:.0%}", *risks, *(f"{share:.0%}" for share in covered)])
    print_table(["Validation", "Rows", "Censored", "True risk", "Mean predicted", *SCORES], rows)


if __name__ == "__main__":
    main()
