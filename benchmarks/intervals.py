"""How often the 95% interval holds the shipped model's true AUC, on simulated patients.

The truth is that model's AUC on 20,000 new patients. To afford many cohorts the search is a small one, and is
trained in this process; the splits, Missing Care, blend, calibration and intervals are the product's own.
"""

import multiprocessing

import numpy as np
import pandas as pd
from harness import CORES, arguments, print_table, remembered
from without_ray import fit_here, held_out_of, one_core

from caretune.datasets.ranking import ranking_scores
from caretune.tuning.evaluation.bootstrap import interval
from caretune.tuning.study.loading import load_study
from caretune.tuning.study.study import make_study

MODELS = {
    "logistic": {"c": [0.03, 0.3]},
    "ann": {"layers": "16", "optimizer": "adamw", "learning_rate": 0.01, "batch_size": 128, "epochs": 10},
}
# Rows, the signal's strength and the validation.
CASES = {"Holdout": (800, 0.6, "holdout"), "Nested": (200, 0.6, "nested"), "Nested, no signal": (200, 0.0, "nested")}


def simulate(random, rows, strength):
    x = random.normal(size=(rows, 12))
    y = strength * x[:, :5].sum(1) + random.logistic(size=rows) > 1.4
    return pd.DataFrame(x).add_prefix("x").mask(random.random(x.shape) < 0.25).assign(target=y * 1)


def cohort(case, seed):
    rows, strength, validation = CASES[case]
    random = np.random.default_rng(seed)
    settings = {"target": "target", "validation": validation, "models": MODELS, "blend": True, "seed": seed}
    models = fit_here(*load_study(make_study(None, settings), simulate(random, rows, strength)))
    held = held_out_of(models)
    new = simulate(random, 20_000, strength)
    risk = models[0].shipped.predict(models[0].data.preparation.encoder.encode(new))[:, 1]
    truth = float(ranking_scores(new.target.to_numpy() == 1, risk)[0][0])
    return held.scores()["auc"], *interval(held.resampled(seed)["auc"]), truth


def main():
    args, rows = arguments(__doc__, cohorts=100), []
    with multiprocessing.get_context("spawn").Pool(CORES, one_core) as pool:
        for case, (size, *_) in CASES.items():
            work = [(case, seed) for seed in range(args.cohorts)]
            estimate, low, high, truth = np.transpose(
                remembered(args, f"coverage-{case}", lambda work=work: pool.starmap(cohort, work))
            )
            shares = ((low <= truth) & (truth <= high), truth < low, high < truth)
            rows.append(
                [
                    case,
                    size,
                    f"{truth.mean():.3f}",
                    f"{estimate.mean():.3f}",
                    *(f"{share.mean():.1%}" for share in shares),
                ]
            )
    print_table(["Validation", "Rows", "True AUC", "Estimate", "Covered", "Interval too high", "Too low"], rows)


if __name__ == "__main__":
    main()
