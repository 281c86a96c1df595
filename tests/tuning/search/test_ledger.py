import pickle
import random

from support import config, task_of, toy_problem

from caretune.models.trials import TrialResult
from caretune.tuning.search.history import Stage
from caretune.tuning.search.jobs import Job, WorkerReport
from caretune.tuning.search.ledger import Ledger


def test_the_ledger_keeps_the_same_few_leaders_in_any_order_and_grows_by_scores(tmp_path):
    problem, kept = toy_problem(), set()
    weights = {"w": problem.x.repeat(40)}
    outcomes = [
        TrialResult(
            config("ann", learning_rate=i + 1.0),
            "complete",
            scores={"log_loss": i % 50},
            out_of_fold=problem.x,
            weights=weights,
        )
        for i in range(200)
    ]
    ranking = task_of().ranking("log_loss")
    for seed in range(3):
        path = tmp_path / f"{seed}.sqlite"
        ledger = Ledger(path, ranking, 2)
        for outcome in random.Random(seed).sample(outcomes, 200):
            ledger.record(Job(0, Stage(0, 0), ()), WorkerReport(results=[outcome]))
        kept.add(tuple(leader.config.id for leader in Ledger(path, ranking).leaders(0)))
        assert path.stat().st_size < 5 * weights["w"].nbytes + 200 * 1000
        assert len(pickle.dumps(ledger.history(0))) < 200 * 1000
    (leaders,) = kept
    assert len(leaders) == 2
