"""The whole grid, with no early stopping, against the three peers."""

from harness import (
    AXES,
    CORES,
    arguments,
    median_of,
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


def main():
    args = arguments(__doc__, families=["ann", "cnn", "rnn"], repeats=3, works=list(WORK))
    data, rows = args.tasks / "cervical.csv", []
    for family in args.families:
        sample = points_of({family: SAMPLE})
        study = paper_study(data, {family: SAMPLE})

        def once(name, measure, family=family):
            return remembered(args, f"grid-{family}-{name}", lambda: median_of(args.repeats, measure))

        peers = {peer: once(peer, lambda p=peer, s=study, points=sample: run_peer(p, s, points)) for peer in PEERS}
        for work in args.works:
            models = {family: WORK[work]}
            ours = once(work, lambda models=models: run_caretune(paper_study(data, models)))
            theirs = [scaled(peers[peer], len(points_of(models)) / len(sample)) for peer in PEERS]
            training = ours["summary"]["search"]["training_seconds"] / CORES
            rows.append([
                family, work, f"{ours['seconds']:.1f} s, {ours['gb']:.1f} GB", f"{training:.1f} s",
                *(f"{seconds:,.0f} s, {peers[peer]['gb']:.1f} GB" for peer, seconds in zip(PEERS, theirs)),
                f"{min(theirs) / ours['seconds']:.1f}x", f"{min(theirs) / training:.1f}x",
            ])  # fmt: skip
    print_table(["Family", "Work", "caretune", "of which training", *PEERS, "Lead", "Lead in training"], rows)


if __name__ == "__main__":
    main()
