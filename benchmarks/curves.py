"""Records the whole learning curve of every training in several grids, so that stopping rules can be replayed."""

import tempfile
from pathlib import Path

import pandas as pd
from harness import AXES, paper_study, problem_of, remembered
from public_tables import clean_tables

from caretune.tuning.search.searchers import searcher_for

EPOCHS = 60
MOST_ROWS = 700
MOST_STEPS = 40  # Under the paper's encoding a CNN or an RNN takes a step for each column.
# The paper's widest CNN and RNN would take hours on so many tables.
LAYERS = {"ann": AXES["layers"], "cnn": ["8", "16-8"], "rnn": ["16", "32-16"]}
ADAMW = {
    "optimizer": "adamw",
    "activation": ["relu", "softplus", "tanh"],
    "learning_rate": [0.0003, 0.001, 0.003, 0.01],
    "weight_decay": [0.01, 1.0],
    "dropout": [0.0, 0.3],
    "batch_size": 64,
}
GRIDS = {
    (family, optimizer): axes | {"layers": layers, "epochs": EPOCHS}
    for family, layers in LAYERS.items()
    for optimizer, axes in (("sgd", AXES), ("adamw", ADAMW))
}


def tables(args):
    """Those that chose the rule, and those that judge it."""
    choosing = {name.replace("/", "-"): table for name, table in clean_tables().items() if len(table) >= 150}
    judging = {path.stem: pd.read_csv(path, low_memory=False) for path in sorted(args.tasks.glob("*.csv"))}
    return choosing, judging


def study_of(path, family, optimizer):
    """SGD has the paper's grid and encoding, and AdamW has caretune's own encoding."""
    study = paper_study(path, {family: GRIDS[family, optimizer]}, rows="all", unlabelled="<empty>")
    is_too_wide = family != "ann" and len(pd.read_csv(path, nrows=0).columns) > MOST_STEPS
    return study | {"preprocessing": "robust"} if optimizer == "adamw" or is_too_wide else study


def _record(table, family, optimizer):
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "table.csv")
        table.sample(min(len(table), MOST_ROWS), random_state=0).to_csv(path, index=False)
        plan, problem = problem_of(study_of(path, family, optimizer))
    recorded = []
    for pack in searcher_for(plan).forecast()[0].packs(problem.shape, watched=False):
        pack.family.prepare_worker()
        trainer = pack.family.trainer(problem, pack.trainings, "cpu", watched=False)
        while not trainer.finished:
            trainer.advance()
        curves = trainer.curves()
        recorded += [
            {"params": each.params, "curve": curves[each.id].astype(float).round(5).tolist()} for each in pack.configs
        ]
    return recorded


def curves_of(args, name, table, family, optimizer):
    """For each training, its `params` and its `curve`. The curve of one that diverged ends there."""
    return remembered(args, f"curves-{name}-{family}-{optimizer}", lambda: _record(table, family, optimizer))
