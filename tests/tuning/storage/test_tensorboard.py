import numpy as np
import pytest
from support import config, patients, task_of
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.metadata import SESSION_START_INFO_TAG, parse_session_start_info_plugin_data

from caretune.models.trials import TrialResult
from caretune.tuning.search.loop import Search
from caretune.tuning.storage.tensorboard import TensorBoardWriter
from caretune.tuning.storage.tensorboard_columns import FIRST_COLUMNS


def test_tensorboard_reads_back_each_configuration(binary):
    folders = sorted((binary.path / "tensorboard").iterdir())
    for trial, folder in zip(binary.trials.itertuples(), folders, strict=True):
        assert folder.name.endswith(trial.id)
        events = EventAccumulator(str(folder)).Reload()
        settings = parse_session_start_info_plugin_data(
            events.PluginTagToContent("hparams")[SESSION_START_INFO_TAG]
        ).hparams
        assert (settings["model"].string_value, settings["status"].string_value) == (trial.model, trial.status)
        assert set(FIRST_COLUMNS) <= set(settings)
        assert events.Scalars("cv/log_loss")[-1].value == pytest.approx(trial.cv_log_loss)
        if trial.model in ("ann", "cnn", "rnn"):
            assert (settings["layers"].string_value, settings["learning_rate"].number_value) == (
                trial.layers,
                trial.learning_rate,
            )
            assert all(
                [point.step for point in events.Scalars(tag)] == list(range(1, trial.epochs_trained + 1))
                for tag in ("loss/training", "loss/validation", "accuracy/training", "accuracy/validation")
            )


def test_points_appear_before_the_pack_ends(run, monkeypatch):
    seen, receive = [], Search._keep

    def watch(self, job, report):
        receive(self, job, report)
        events = EventAccumulator(str(self.tensorboard.folders[job.configs[0].id])).Reload()
        seen.append((report.finished, len(events.Scalars("loss/validation"))))

    monkeypatch.setattr(Search, "_keep", watch)
    run(patients(), models={"ann": {"layers": "8", "batch_size": 2, "epochs": 500, "learning_rate": 0.001}})
    assert not seen[0][0]
    assert 0 < seen[0][1] < 500
    assert seen[-1] == (True, 500)


def test_past_the_limit_the_most_promising_runs_stay(tmp_path, monkeypatch):
    monkeypatch.setattr("caretune.tuning.storage.tensorboard.MOST_SHOWN", 5)
    writer = TensorBoardWriter(tmp_path, task_of(), task_of().ranking("log_loss"), [])
    losses = np.random.default_rng(0).permutation(30)
    outcomes = [
        TrialResult(
            config("ann", learning_rate=loss + 1.0),
            "complete",
            2,
            2,
            dict.fromkeys(task_of().selection_metrics, loss),
            curve=np.ones((2, 4)),
        )
        for loss in losses.tolist()
    ]
    for outcome in outcomes:
        writer.add_result(outcome)
    assert {path.name.split()[-1] for path in tmp_path.iterdir()} == {
        o.config.id for o in outcomes if o.scores["log_loss"] < 5
    }


def test_a_name_gives_the_rank_the_searched_settings_and_whether_it_was_pruned(tmp_path):
    grids = [{"ann": {"learning_rate": [0.1, 0.2], "epochs": [4]}}]
    best = TrialResult(config("ann", learning_rate=0.2), "complete", 4, 4, {"log_loss": 0.5})
    pruned = TrialResult(config("ann", learning_rate=0.1), "pruned", 2, 2, {"log_loss": 0.4})
    for earlier in ([], [best, pruned]):  # The second time, it is a run that resumes.
        TensorBoardWriter(tmp_path, task_of(), task_of().ranking("log_loss"), earlier, grids).finish([best, pruned])
        assert sorted(path.name for path in tmp_path.iterdir()) == [
            f"1 ann learning_rate=0.2 {best.config.id}",
            f"2 PRUNED ann learning_rate=0.1 {pruned.config.id}",
        ]
