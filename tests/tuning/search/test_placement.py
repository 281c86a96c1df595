import pytest
from support import HALVED, SHAPE, grid_of

from caretune.models.families import FAMILIES
from caretune.models.packs import make_packs, trainings_of
from caretune.tuning.search.history import Stage
from caretune.tuning.search.jobs import Job, Workers
from caretune.tuning.search.placement import assign


def jobs_of(configs):
    return [Job(0, Stage(0, 0), (pack,)) for pack in make_packs(trainings_of(configs, FAMILIES), SHAPE)]


def test_gpus_get_the_costly_packs_and_cpus_the_rest():
    configs = grid_of(
        {"cnn": {"layers": "128-64", "learning_rate": {"min": 0.1, "max": 1, "count": 20}}, **HALVED["models"]}
    )
    packs = jobs_of(configs)
    jobs = assign(packs, Workers(8, 1, 2), [SHAPE], may_join=True)
    assert sorted(each.id for job in jobs for each in job.configs) == sorted(each.id for each in configs)
    work = {kind: sum(job.seconds for job in jobs if job.on_gpu == kind) for kind in (True, False)}
    assert work[True] > work[False] > 0
    assert len(jobs) < len(packs)
    assert not any(job.on_gpu for job in jobs if job.family.name == "logistic")


def test_many_workers_get_the_same_packs_in_fewer_trials():
    rates = {"min": 0.01, "max": 1, "count": 20_000}
    packs = jobs_of(grid_of({"cnn": {"learning_rate": rates, "epochs": 3}}))
    jobs = assign(packs, Workers(64), [SHAPE], may_join=True)
    assert len(jobs) < len(packs) / 2
    bundled = [[each.id for each in pack.configs] for job in jobs for pack in job.packs]
    assert sorted(bundled) == sorted([each.id for each in pack.configs] for pack in packs)


@pytest.mark.parametrize("sharing", range(1, 65))
def test_a_gpu_share_fits_n_and_never_one_more(sharing):
    share = round(Workers(64, 1, sharing).resources(True)["GPU"] * 10_000)
    assert sharing * share <= 10_000 < (sharing + 1) * share


def test_a_short_round_has_one_even_trial_for_each_worker():
    packs = jobs_of(grid_of({"ann": {"layers": list(range(8, 30))}}))
    total = sum(job.seconds for job in packs)
    short = [job._replace(packs=(job.packs[0]._replace(seconds=0.2 * job.seconds / total),)) for job in packs]
    first, second = assign(short, Workers(2), [SHAPE], may_join=True)
    assert first.seconds == pytest.approx(second.seconds, rel=0.1)
    assert len(first.packs) + len(second.packs) == len(packs)
