import os
import signal

import pytest
from support import patients

from caretune.tuning.cluster.executor import _Dispatcher

MANY_PACKS = {"ann": {"layers": ["4", "5", "6", "7"], "epochs": 300, "batch_size": 4}, "logistic": {"c": 1}}


@pytest.mark.slow
def test_a_worker_that_dies_between_two_trials_costs_no_result(run, monkeypatch):
    undisturbed = run(patients(), models=MANY_PACKS)
    killed, receive = [], _Dispatcher.on_trial_result

    def kill_the_first_two_that_finish(dispatcher, tune_controller, trial, result):
        decision = receive(dispatcher, tune_controller, trial, result)
        if decision == dispatcher.NOOP and len(killed) < 2:
            killed.append(result["pid"])
            os.kill(result["pid"], signal.SIGKILL)
        return decision

    monkeypatch.setattr(_Dispatcher, "on_trial_result", kill_the_first_two_that_finish)
    disturbed = run(patients(), models=MANY_PACKS)
    assert len(killed) == 2
    assert disturbed.trials.to_csv() == undisturbed.trials.to_csv()
