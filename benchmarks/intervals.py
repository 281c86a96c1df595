"""How often the 95% interval holds the shipped model's true score, on simulated patients.

The truth is that model's score on 20,000 new patients. To afford many cohorts the search is a small one, and is
trained in this process; the splits, Missing Care, blend, calibration and intervals are the product's own.
"""

import multiprocessing

import numpy as np
import pandas as pd
from harness import CORES, arguments, print_table, remembered
from without_ray import fit_here, one_core

from caretune.models.tasks.results import Predictions
from caretune.tuning.evaluation.bootstrap import interval, of_shipped_model, pooled
from caretune.tuning.study.loading import load_study
from caretune.tuning.study.study import make_study

MODELS = {
    "logistic": {"c": [0.03, 0.3]},
    "ann": {"layers": "16", "optimizer": "adamw", "learning_rate": 0.01, "batch_size": 128, "epochs": 10},
}
# Rows, the signal's strength and the validation.
CASES = {
    "Holdout": (800, 0.6, {"validation": "holdout"}),
    "Nested": (200, 0.6, {"validation": "nested"}),
    "Nested, no signal": (200, 0.0, {"validation": "nested"}),
    "Sites": (400, 0.6, {"site": "site"}),
}
SITES = 8
OTHER_SCORES = ("average_precision", "log_loss", "recall", "f1")


def simulate(random, rows, strength):
    x = random.normal(size=(rows, 12))
    y = strength * x[:, :5].sum(1) + random.logistic(size=rows) > 1.4
    return pd.DataFrame(x).add_prefix("x").mask(random.random(x.shape) < 0.25).assign(target=y * 1)


def true_scores(split, model, new):
    p = model.predict(split.data.preparation.encoder.encode(new))
    return model.task.scorer(Predictions(new.target.to_numpy(), p, model.calibration.decide(p)))(np.ones((1, len(p))))


def cohort(case, seed):
    """The AUC's estimate and truth. Then -1, 0 or 1 as each true score is below, in or above its interval."""
    rows, strength, validation = CASES[case]
    random = np.random.default_rng(seed)
    table = simulate(random, rows, strength)
    if "site" in validation:
        table["site"] = np.arange(rows) % SITES
    settings = {"target": "target", "models": MODELS, "blend": True, "seed": seed, **validation}
    models = fit_here(*load_study(make_study(None, settings), table))
    held = of_shipped_model(models)
    resampled = held.resampled(seed)
    new = simulate(random, 20_000, strength)
    shipped = models[0]
    truth = true_scores(shipped, shipped.shipped, new)
    logistic = pooled([split for split in models if len(split.data.held_out)], lambda split: split.reference)
    resampled["gain"] = resampled["auc"] - logistic.resampled(seed)["auc"]
    truth["gain"] = truth["auc"] - true_scores(shipped, shipped.alone("logistic"), new)["auc"]
    sides = [int(np.digitize(truth[name][0], interval(resampled[name]))) - 1 for name in ("auc", *OTHER_SCORES, "gain")]
    return held.scores()["auc"], float(truth["auc"][0]), *sides


def main():
    args = arguments(__doc__, cohorts=100)
    of_auc = []
    of_others = []
    with multiprocessing.get_context("spawn").Pool(CORES, one_core) as pool:
        for case, (size, *_) in CASES.items():
            work = [(case, seed) for seed in range(args.cohorts)]
            results = remembered(args, f"coverage-{case}", lambda work=work: pool.starmap(cohort, work))
            estimate, truth, auc, *others = np.transpose(results)
            shares = [f"{np.mean(auc == side):.0%}" for side in (0, -1, 1)]
            of_auc.append([case, size, f"{truth.mean():.3f}", f"{estimate.mean():.3f}", *shares])
            of_others.append([case, *(f"{np.mean(sides == 0):.0%}" for sides in others)])
    print_table(["Validation", "Rows", "True AUC", "Estimate", "Covered", "Interval too high", "Too low"], of_auc)
    print_table(["Validation", *OTHER_SCORES, "AUC over logistic"], of_others)


if __name__ == "__main__":
    main()
