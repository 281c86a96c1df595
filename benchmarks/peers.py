"""The peers: Ray Tune, Optuna and GridSearchCV, each training one torch.nn model at a time on every core.

    peers.py PEER FOLDER

FOLDER holds work.npz (the encoded rows and their folds) and points.json (the configurations). Each trial appends
its start, end and validation loss to trials.jsonl there. The peers get their data ready-made, write no model
or report, and validate only after the last epoch.
"""

import json
import os
import runpy
import sys
import time
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"
# The plain torch.nn networks are those that the tests use. The peers' workers must find them too.
os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parents[1] / "tests")
sys.path.append(os.environ["PYTHONPATH"])

import numpy as np

CORES = len(os.sched_getaffinity(0))
SHAPE_KEYS = ("model", "layers", "activation")


def load(folder):
    return dict(np.load(folder / "work.npz")), json.loads((folder / "points.json").read_text())


def note(folder, began, loss, point):
    with (folder / "trials.jsonl").open("a") as file:
        print(json.dumps({"began": began, "ended": time.time(), "loss": loss, "point": point}), file=file)


def network_for(point, width, classes):
    from twins import Twin

    if "module" in point:
        file, name = point["module"].rsplit(":", 1)
        return runpy.run_path(file)[name](width, classes)
    return Twin(width=width, classes=classes, **{key: point[key] for key in SHAPE_KEYS})


def train(work, point):
    """Yields after each epoch a function that gives the out-of-fold log loss."""
    import torch

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    x, y, fold, trainable = (torch.tensor(work[name]) for name in ("x", "y", "fold", "trainable"))
    members = []
    for held in (fold == k for k in range(int(fold.max()) + 1)):
        net = network_for(point, x.shape[1], int(y.max()) + 1)
        rate, momentum, decay = point["learning_rate"], point["momentum"], point.get("weight_decay", 0)
        optimizer = torch.optim.SGD(net.parameters(), rate, momentum, weight_decay=decay, fused=True)
        members.append((net, optimizer, x[~held & trainable], y[~held & trainable], x[held], y[held]))
    loss = torch.nn.functional.cross_entropy

    @torch.no_grad()
    def validate():
        return float(sum(loss(net.eval()(xs), ys, reduction="sum") for net, *_, xs, ys in members)) / len(y)

    for _ in range(point["epochs"]):
        for net, optimizer, xs, ys, *_ in members:
            net.train()
            order = torch.randperm(len(ys))
            for batch, labels in zip(xs[order].split(point["batch_size"]), ys[order].split(point["batch_size"])):
                optimizer.zero_grad()
                loss(net(batch), labels).backward()
                optimizer.step()
        yield validate


def trial(folder, work, point):
    import torch

    torch.optim.SGD([torch.zeros(1)])  # A process's first optimizer imports much, which is start-up, not training.
    began = time.time()
    *_, validate = train(work, point)
    note(folder, began, loss := validate(), point)
    return loss


def ray_tune(folder):
    os.environ["TUNE_DISABLE_AUTO_CALLBACK_LOGGERS"] = "1"
    import ray
    from ray import tune

    work, points = load(folder)

    def whole(config, work):
        tune.report({"loss": trial(folder, work, points[config["point"]])})

    ray.init("local", include_dashboard=False, log_to_driver=False, _temp_dir=str(folder / "r"))
    tune.Tuner(
        tune.with_parameters(whole, work=work),
        param_space={"point": tune.grid_search(list(range(len(points))))},
        tune_config=tune.TuneConfig(metric="loss", mode="min", reuse_actors=True),
        run_config=tune.RunConfig(storage_path=str(folder / "tune"), verbose=0),
    ).fit()


def optuna_worker(folder):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    work, points = load(folder)
    storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(str(folder / "journal")))
    sampler = optuna.samplers.GridSampler({"point": range(len(points))}, seed=0)
    study = optuna.create_study(study_name="grid", storage=storage, sampler=sampler, load_if_exists=True)
    study.optimize(
        lambda t: trial(folder, work, points[t.suggest_int("point", 0, len(points) - 1)]), len(points) // CORES
    )


def optuna_grid(folder):
    import multiprocessing

    with multiprocessing.get_context("fork").Pool(CORES) as pool:
        pool.map(optuna_worker, [folder] * CORES)


class Slices:
    """In place of skorch's DataLoader, which fetches a row at a time."""

    def __init__(self, dataset, batch_size, shuffle=False):
        import torch

        self.x, self.size, self.shuffle = torch.as_tensor(dataset.X), batch_size, shuffle
        self.y = torch.zeros(len(self.x)) if dataset.y is None else torch.as_tensor(dataset.y)

    def __iter__(self):
        order = np.random.permutation(len(self.x)) if self.shuffle else slice(None)
        return zip(self.x[order].split(self.size), self.y[order].split(self.size))


def grid_search_cv(folder):
    import torch
    from sklearn.metrics import log_loss
    from sklearn.model_selection import GridSearchCV
    from skorch import NeuralNetClassifier
    from twins import Twin

    work, points = load(folder)

    class Timed(NeuralNetClassifier):
        def fit(self, x, y):
            torch.set_flush_denormal(True)
            torch.optim.SGD([torch.zeros(1)])
            began = time.time()
            super().fit(x, y)
            note(folder, began, None, None)
            return self

    net = Timed(
        Twin, module__width=work["x"].shape[1], module__classes=int(work["y"].max()) + 1, optimizer__fused=True,
        criterion=torch.nn.CrossEntropyLoss, train_split=None, callbacks="disable", iterator_train=Slices,
        iterator_valid=Slices, iterator_train__shuffle=True,
    )  # fmt: skip
    names = {
        "learning_rate": "lr",
        "momentum": "optimizer__momentum",
        "epochs": "max_epochs",
        "batch_size": "batch_size",
    }
    grid = [{names.get(key, f"module__{key}"): [value] for key, value in point.items()} for point in points]
    held = [work["fold"] == k for k in np.unique(work["fold"])]
    folds = [(np.flatnonzero(~rows & work["trainable"]), np.flatnonzero(rows)) for rows in held]

    def scoring(net, x, y):
        return -log_loss(y, np.nan_to_num(net.predict_proba(x), nan=0.5))

    GridSearchCV(net, grid, scoring=scoring, cv=folds, n_jobs=CORES, refit=False).fit(work["x"], work["y"])


PEERS = {"ray-tune": ray_tune, "optuna": optuna_grid, "gridsearchcv": grid_search_cv}

if __name__ == "__main__":
    PEERS[sys.argv[1]](Path(sys.argv[2]))
