"""The peers that stop trials early: Optuna's TPE with Hyperband, and Ray Tune's ASHA over random points.

    search_peers.py PEER FOLDER

FOLDER is as for peers.py, but its points.json holds a `space`, a `seed` and the `seconds` to search for. Both peers use
every core and their library's reduction factor. They validate every fourth epoch, which is when they can first decide.
"""

import multiprocessing
import os
import sys
import time
from pathlib import Path

import numpy as np
from peers import CORES, load, note, train

EPOCHS_A_REPORT = 4


def losses(folder, work, point):
    """Yields epochs and their losses, and notes the last one of a trial that gets that far."""
    began = time.time()
    for epoch, validate in enumerate(train(work, point), 1):
        if epoch % EPOCHS_A_REPORT == 0:
            loss = float(np.nan_to_num(validate(), nan=1e6))
            if epoch == point["epochs"]:
                note(folder, began, loss, point)
            yield epoch, loss


def optuna_worker(folder, number):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    work, asked = load(folder)

    def suggested(trial, key, axis):
        if isinstance(axis, list):
            return trial.suggest_categorical(key, axis)
        return trial.suggest_float(key, axis["min"], axis["max"], log=axis["log"])

    def objective(trial):
        point = {key: suggested(trial, key, axis) for key, axis in asked["space"].items()}
        for epoch, loss in losses(folder, work, point):
            trial.report(loss, epoch)
            if trial.should_prune():
                raise optuna.TrialPruned
        return loss

    study = optuna.create_study(
        study_name="search",
        storage=optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(str(folder / "journal"))),
        sampler=optuna.samplers.TPESampler(seed=asked["seed"] * CORES + number, multivariate=True, constant_liar=True),
        pruner=optuna.pruners.HyperbandPruner(EPOCHS_A_REPORT, max(asked["space"]["epochs"])),
        load_if_exists=True,
    )
    study.optimize(objective, timeout=asked["seconds"])


def optuna_hyperband(folder):
    with multiprocessing.get_context("fork").Pool(CORES) as pool:
        pool.starmap(optuna_worker, [(folder, number) for number in range(CORES)])


def ray_tune_asha(folder):
    os.environ["TUNE_DISABLE_AUTO_CALLBACK_LOGGERS"] = "1"
    os.environ["PYTHONPATH"] += f"{os.pathsep}{Path(__file__).resolve().parent}"
    import ray
    from ray import tune

    work, asked = load(folder)
    np.random.seed(asked["seed"])

    def drawn(axis):
        if isinstance(axis, list):
            return tune.choice(axis)
        return (tune.loguniform if axis["log"] else tune.uniform)(axis["min"], axis["max"])

    def objective(config, work):
        for epoch, loss in losses(folder, work, config):
            tune.report({"epoch": epoch, "loss": loss})

    ray.init("local", include_dashboard=False, log_to_driver=False, _temp_dir=str(folder / "r"))
    tune.Tuner(
        tune.with_parameters(objective, work=work),
        param_space={key: drawn(axis) for key, axis in asked["space"].items()},
        tune_config=tune.TuneConfig(
            metric="loss",
            mode="min",
            num_samples=-1,
            time_budget_s=asked["seconds"],
            reuse_actors=True,
            scheduler=tune.schedulers.ASHAScheduler(
                time_attr="epoch", max_t=max(asked["space"]["epochs"]), grace_period=EPOCHS_A_REPORT
            ),
        ),
        run_config=tune.RunConfig(storage_path=str(folder / "tune"), verbose=0),
    ).fit()


PEERS = {"optuna": optuna_hyperband, "ray-tune": ray_tune_asha}

if __name__ == "__main__":
    PEERS[sys.argv[1]](Path(sys.argv[2]))
