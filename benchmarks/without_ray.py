"""The product's own pipeline in one process, for benchmarks of statistics that need hundreds of runs."""

import math
from contextlib import closing
from pathlib import Path

from threadpoolctl import threadpool_limits

from caretune.datasets.files.blocks import LocalBlocks
from caretune.tuning.evaluation.split_models import fit_split_models
from caretune.tuning.search.job_run import JobRun
from caretune.tuning.search.jobs import Job, TrialOptions
from caretune.tuning.search.ledger import Ledger
from caretune.tuning.search.searchers import searcher_for
from caretune.tuning.study.matrices import encode_splits, prepare_splits
from caretune.tuning.study.plan import plan_for


def one_core():
    import sklearn.ensemble  # noqa: F401
    import torch  # noqa: F401

    threadpool_limits(1)


def fit_here(study, dataset):
    """Each split's models."""
    plan = plan_for(study, dataset)
    searcher = searcher_for(plan)
    splits = encode_splits(dataset, plan, prepare_splits(dataset, study), LocalBlocks)
    options = TrialOptions(plan.ranking, plan.leaders, report_seconds=math.inf)
    with closing(Ledger(Path(":memory:"), plan.ranking, plan.leaders)) as ledger:
        for split, data in enumerate(splits):
            while asked := searcher.ask(ledger.history(split)):
                for pack in asked.packs(data.problem.shape, watched=False):
                    job = Job(split, asked.stage, (pack,), keeps_states=asked.keeps_states)
                    pack.family.prepare_worker()
                    ledger.record(job, JobRun(data.problem, job, options, "cpu", ledger.states_of(job)).step())
        return fit_split_models(plan, splits, ledger)
