from contextlib import AbstractContextManager

import pytest
from followed import followed_patients, measured_patients
from support import SMALL, patients

from caretune.tuning import runner, tune
from caretune.tuning.cluster.session import Session


@pytest.fixture(scope="session")
def ray_session():
    """One private Ray for the tests that call `tune`, which uses a Ray that is already there."""
    with Session() as session:
        session.start()
        yield session


class Undrawn(AbstractContextManager):
    def __init__(self, cores):
        pass

    def __exit__(self, *exception):
        pass

    def draw(self, charts, folder, as_pdf):
        return dict.fromkeys(charts, "")


@pytest.fixture
def run(ray_session, tmp_path, monkeypatch, request):
    """Drawing would be most of these small runs, so only a test that is marked `drawn` gets figures."""
    if not request.node.get_closest_marker("drawn"):
        monkeypatch.setattr(runner, "Studio", Undrawn)
    count = iter(range(100))

    def start(table, **settings):
        return tune(table, **{**SMALL, "out": tmp_path / f"run{next(count)}", "quiet": True, **settings})

    return start


@pytest.fixture(scope="session")
def binary(ray_session, tmp_path_factory):
    """Every family, blended."""
    out = tmp_path_factory.mktemp("binary") / "run"
    return tune(
        patients(500),
        target="outcome",
        preset="quick",
        validation="holdout",
        subgroups=["smoker", "age"],
        out=out,
        quiet=True,
    )


@pytest.fixture(scope="session")
def multiclass(ray_session, tmp_path_factory):
    out = tmp_path_factory.mktemp("multiclass") / "run"
    return tune(patients(400, classes=3), target="outcome", preset="quick", validation="holdout", out=out, quiet=True)


@pytest.fixture(scope="session")
def nested(ray_session, tmp_path_factory):
    return tune(
        patients(200), target="outcome", preset="quick", out=tmp_path_factory.mktemp("nested") / "run", quiet=True
    )


@pytest.fixture(scope="session")
def competing(ray_session, tmp_path_factory):
    table = followed_patients(700, competing=True)
    settings = {"duration": "days", "horizon": [730, 180], "preset": "quick", "validation": "holdout"}
    return tune(table, target="outcome", out=tmp_path_factory.mktemp("competing") / "run", quiet=True, **settings)


@pytest.fixture(scope="session")
def skewed(ray_session, tmp_path_factory):
    out = tmp_path_factory.mktemp("skewed") / "run"
    table = measured_patients(700, skewed=True)
    return tune(table, target="outcome", preset="quick", validation="holdout", out=out, quiet=True)
