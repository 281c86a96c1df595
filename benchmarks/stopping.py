"""Early stopping on both sides, what halving loses against the full grid, and whether the scores agree."""

import random

import numpy as np
from harness import AXES, arguments, paper_study, points_of, print_table, remembered, run_caretune, run_peer

from caretune.tuning.search.searchers import searcher_for

FAMILIES = ("ann", "cnn", "rnn")
SEEDS = 5


def early_stopping(args):
    data, models = args.tasks / "einstein-blood.csv", dict.fromkeys(FAMILIES, AXES)
    points = points_of(models)
    random.Random(0).shuffle(points)  # ASHA judges a trial by those before it, so an ordered grid would hamper it.
    peer = remembered(args, "stopping-asha", lambda: run_peer("asha", paper_study(data, models), points))
    rows = [["Ray Tune, ASHA", f"{peer['seconds']:.0f} s", f"{min(trial['loss'] for trial in peer['trials']):.4f}"]]
    for scheduler in args.schedulers:
        ours = remembered(args, f"stopping-{scheduler}", lambda s=scheduler: run_caretune(paper_study(data, models, s)))
        rows.append([f"caretune, {scheduler}", f"{ours['seconds']:.0f} s", f"{min(ours['losses']):.4f}"])
    print_table(["Search", "Time", "Best validation loss"], rows)


def agreement(args):
    """One configuration a family, over several seeds of the weights, on the same folds."""
    from dataclasses import replace

    from harness import problem_of
    from peers import train

    axes = {
        "layers": ["32-16-8"],
        "activation": ["relu"],
        "learning_rate": [0.1],
        "momentum": [0.3],
        "batch_size": [30],
        "epochs": [50],
    }
    rows = []
    for family in FAMILIES:
        plan, problem = problem_of(paper_study(args.tasks / "heart-hungary.csv", {family: axes}))
        ours, theirs = [], []
        for seed in range(SEEDS):
            *_, validate = train(vars(problem), points_of({family: axes})[0])
            theirs.append(validate())
            trainings = searcher_for(plan).forecast()[0].trainings
            trainer = plan.families[family].trainer(replace(problem, seed=seed), trainings, "cpu", watched=False)
            while not trainer.finished:
                trainer.advance()
            ours.append(trainer.results()[0].scores["log_loss"])
        rows.append([family, *(f"{np.mean(losses):.3f} ± {np.std(losses, ddof=1):.3f}" for losses in (ours, theirs))])
    print_table(["Validation loss", "caretune", "torch.nn"], rows)


if __name__ == "__main__":
    options = arguments(__doc__, schedulers=["halving", "none"])
    early_stopping(options)
    agreement(options)
