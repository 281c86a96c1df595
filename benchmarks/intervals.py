"""How often the 95% interval holds the shipped model's true AUC, on simulated patients.

The truth is that model's AUC on 20,000 new patients. To afford many cohorts the search is a small one, and is
trained in this process; the splits, Missing Care, blend, calibration and intervals are the product's own.
"""

import multiprocessing
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import CORES, arguments, print_table, remembered
from threadpoolctl import threadpool_limits

from caretune.datasets.passes import LocalBlocks
from caretune.models.scores import ranking_scores
from caretune.tuning import development, matrices
from caretune.tuning.ledger import Ledger
from caretune.tuning.plan import Plan
from caretune.tuning.reporting.evaluation import interval
from caretune.tuning.reporting.summary import held_out
from caretune.tuning.schedule import make_packs, trainings_of
from caretune.tuning.study import make_study
from caretune.tuning.training import PackRun, Terms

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
    plan = Plan(make_study(None, settings), simulate(random, rows, strength))
    encoded = matrices.encode_splits(plan, matrices.prepare_splits(plan)[0])
    with tempfile.TemporaryDirectory() as scratch:
        ledger = Ledger(Path(scratch, "ledger"), "log_loss", development.BLENDED_LEADERS)
        for split, each in enumerate(encoded):
            for pack in make_packs(split, trainings_of(plan.phases[0].configs), each.problem.shape):
                ledger.record(
                    split, 0, PackRun(each.problem, pack, Terms("log_loss", ledger.most, interval=np.inf), "cpu").step()
                )
        developed = development.develop(plan, encoded, ledger)
    held = held_out([split for split in developed if len(split.encoded.test_y)], lambda split: split.shipped)
    new = simulate(random, 20_000, strength)
    risk = developed[0].predict(developed[0].shipped, encoded[0].preparation.encoder.encode(new))[:, 1]
    return (
        held.scores()["auc"],
        *interval(held.resampled(seed)["auc"]),
        float(ranking_scores(new.target.to_numpy() == 1, risk)[0][0]),
    )


def one_core():
    import torch  # noqa: F401

    threadpool_limits(1)
    matrices.RayBlocks = lambda blocks: LocalBlocks(lambda: blocks)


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
