"""Whether a pack's scores agree with those of `torch.nn`, over several seeds of the weights, on the same folds."""

from dataclasses import replace

import numpy as np
from harness import arguments, paper_study, points_of, print_table, problem_of
from peers import train

from caretune.tuning.search.searchers import searcher_for

FAMILIES = ("ann", "cnn", "rnn")
SEEDS = 5


def main():
    args = arguments(__doc__)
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
    main()
