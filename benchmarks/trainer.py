"""The trainer alone, without Ray: its rate beside the machine's SGEMM rate, and beside one model at a time.

    trainer.py --device cuda

It needs only torch and numpy, and runs from a checkout that is not installed.
"""

import argparse
import sys
import time
import types
from pathlib import Path

import numpy as np
import torch

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))
sys.modules["caretune"] = types.ModuleType("caretune")
sys.modules["caretune"].__path__ = [str(ROOT)]  # This is the name that the three folders install under.
from twins import Twin  # noqa: E402

from caretune.models.families import FAMILIES  # noqa: E402
from caretune.models.packs import trainings_of  # noqa: E402
from caretune.models.problem import Problem, Shape  # noqa: E402
from caretune.models.tasks.classes.task import Classes  # noqa: E402
from caretune.models.trials import Config  # noqa: E402

SHAPE = Shape(rows=600, width=27, outputs=2, folds=5, steps=27)  # The cervical task's, under the paper's encoding.
ROWS, BATCH = 480, 30
SETTINGS = {
    "activation": "relu",
    "optimizer": "sgd",
    "momentum": 0.3,
    "weight_decay": 0.0,
    "batch_size": BATCH,
    "epochs": 10**5,
    "loss": "cross_entropy",
    "patience": None,
    "dropout": 0.0,
    "input_dropout": 0.0,
}
OWN = {"ann": {}, "cnn": {"kernel_size": 3}, "rnn": {"cell": "elman"}}


def seconds(work, device):
    """The median of at least a second of calls."""
    times = []
    while len(times) < 4 or sum(times[1:]) < 1:
        began = time.perf_counter()
        work()
        if device == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - began)
    return float(np.median(times[1:]))


def one_model(twin, x, y):
    optimizer = torch.optim.SGD(twin.parameters(), 0.01, 0.3, fused=True)

    def epoch():
        for batch, labels in zip(x[:ROWS].split(BATCH), y[:ROWS].split(BATCH)):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(twin(batch), labels).backward()
            optimizer.step()

    return epoch


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    device = parser.parse_known_args()[0].device
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    random = np.random.default_rng(0)
    x, y = random.random((SHAPE.rows, SHAPE.width), np.float32), random.integers(2, size=SHAPE.rows)
    problem = Problem(
        Classes(["no", "yes"]), x, y, np.arange(SHAPE.rows) % SHAPE.folds, np.ones(SHAPE.rows, bool), SHAPE
    )
    square = torch.randn(*[1024 if device == "cpu" else 8192] * 2, device=device)
    sgemm = 2 * len(square) ** 3 / seconds(lambda: square @ square, device)
    print(f"SGEMM: {sgemm / 1e9:,.0f} GFLOP/s\n")
    print(
        "| Network | Members | GFLOP/s | Share of SGEMM | Gain a member over torch.nn |", "| --- " * 5 + "|", sep="\n"
    )
    for model, own in OWN.items():
        for layers in ("32-16-8", "128-64-32"):
            settings = SETTINGS | own | {"layers": layers}
            count = FAMILIES[model].pack_size(Config.of(model, settings), SHAPE, on_gpu=device == "cuda")
            configs = [Config.of(model, settings | {"learning_rate": 0.01 + 1e-6 * i}) for i in range(count)]
            trainer = FAMILIES[model].trainer(problem, trainings_of(configs, FAMILIES), device, watched=False)
            packed = seconds(trainer.advance, device) / (count * SHAPE.folds)
            twin = Twin(model, SHAPE.width, 2, layers, "relu").to(device)
            alone = seconds(one_model(twin, torch.tensor(x, device=device), torch.tensor(y, device=device)), device)
            hidden = sum(weight.numel() for weight in twin.hidden.parameters() if weight.dim() > 1)
            products = hidden * (1 if model == "ann" else SHAPE.steps) + twin.head.weight.numel()
            rate = 2 * products * (3 * ROWS + SHAPE.rows - ROWS) / packed
            print(
                f"| {model} {layers} | {count * SHAPE.folds} | {rate / 1e9:,.0f} |",
                f"{rate / sgemm:.0%} | {alone / packed:.1f}x |",
            )


if __name__ == "__main__":
    main()
