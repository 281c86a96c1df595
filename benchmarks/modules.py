"""A user's own module in caretune, beside Ray Tune by hand and beside the built-in ANN.

Every tool trains the whole 60-point grid, with no early stopping. The tools take turns.
"""

from functools import partial
from pathlib import Path

from harness import arguments, median_run, paper_study, points_of, print_table, remembered, run_caretune, run_peer

GRID = {
    "learning_rate": [0.003, 0.01, 0.03, 0.1, 0.3],
    "momentum": [0.0, 0.3, 0.6, 0.9],
    "weight_decay": [0.0, 0.001, 0.01],
    "batch_size": [32],
    "epochs": [50],
}
FILE = Path(__file__).resolve().with_name("own_modules.py")
MODULES = ["Plain", "Residual", "Convolutional"]


def main():
    args = arguments(__doc__, modules=MODULES, repeats=1)
    data = args.tasks / "cervical.csv"
    built_in = paper_study(data, {"ann": GRID | {"layers": ["32-16-8"]}})
    tools = {"ann": partial(run_caretune, built_in)}
    for name in args.modules:
        models = {"own": GRID | {"module": [f"{FILE}:{name}"]}}
        tools[name] = partial(run_caretune, paper_study(data, models))
        tools[f"{name}-by-hand"] = partial(run_peer, "ray-tune", built_in, points_of(models))
    turns = [
        {name: remembered(args, f"modules-{name}-{turn}", measure) for name, measure in tools.items()}
        for turn in range(args.repeats)
    ]
    runs = {name: median_run([turn[name] for turn in turns]) for name in tools}
    rows = [["The built-in ANN", f"{runs['ann']['seconds']:.1f} s", "", "", ""]]
    for name in args.modules:
        ours, theirs = runs[name], runs[f"{name}-by-hand"]
        their_training = sum(trial["ended"] - trial["began"] for trial in theirs["trials"])
        leads = theirs["seconds"] / ours["seconds"], their_training / ours["summary"]["search"]["training_seconds"]
        rows.append([name, f"{ours['seconds']:.1f} s", f"{theirs['seconds']:.0f} s", *(f"{x:.1f}x" for x in leads)])
    print_table(["Module", "caretune", "Ray Tune by hand", "Lead", "Lead in training"], rows)


if __name__ == "__main__":
    main()
