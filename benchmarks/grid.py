"""The whole grid, with no early stopping, against the three peers."""

from functools import partial

from harness import (
    AXES,
    CORES,
    arguments,
    median_run,
    paper_study,
    points_of,
    print_table,
    remembered,
    run_caretune,
    run_peer,
)

PEERS = ("ray-tune", "optuna", "gridsearchcv")
# A configuration's cost does not depend on its learning rate or momentum, and the grid's mean is 50 epochs.
SAMPLE = AXES | {"learning_rate": [0.1], "momentum": [0.3], "epochs": [50]}
WORK = {"whole grid": AXES, "epochs: 50": AXES | {"epochs": [50]}}


def scaled(result, factor):
    """Start-up once, and the trials' own seconds scaled up and spread perfectly over the cores."""
    trials = result["trials"]
    busy = max(trial["ended"] for trial in trials) - min(trial["began"] for trial in trials)
    return result["seconds"] - busy + factor * sum(trial["ended"] - trial["began"] for trial in trials) / CORES


def medians(args, data, family):
    """Each tool's median run. The tools take turns, so that a drift in the machine's speed falls on all alike."""
    sample = {family: SAMPLE}
    tools = {peer: partial(run_peer, peer, paper_study(data, sample), points_of(sample)) for peer in PEERS}
    tools |= {work: partial(run_caretune, paper_study(data, {family: WORK[work]})) for work in args.works}
    turns = [
        {name: remembered(args, f"grid-{family}-{name}-{turn}", measure) for name, measure in tools.items()}
        for turn in range(args.repeats)
    ]
    return {name: median_run([turn[name] for turn in turns]) for name in tools}


def main():
    args, rows = arguments(__doc__, families=["ann", "cnn", "rnn"], repeats=3, works=list(WORK)), []
    for family in args.families:
        runs = medians(args, args.tasks / "cervical.csv", family)
        for work in args.works:
            ours, factor = runs[work], len(points_of({family: WORK[work]})) / len(points_of({family: SAMPLE}))
            theirs = [scaled(runs[peer], factor) for peer in PEERS]
            training = ours["summary"]["search"]["training_seconds"] / CORES
            rows.append([
                family, work, f"{ours['seconds']:.1f} s, {ours['gb']:.1f} GB", f"{training:.1f} s",
                *(f"{seconds:,.0f} s, {runs[peer]['gb']:.1f} GB" for peer, seconds in zip(PEERS, theirs)),
                f"{min(theirs) / ours['seconds']:.1f}x", f"{min(theirs) / training:.1f}x",
            ])  # fmt: skip
    print_table(["Family", "Work", "caretune", "of which training", *PEERS, "Lead", "Lead in training"], rows)


if __name__ == "__main__":
    main()
