"""Installs into a new environment that borrows this one's dependencies, as the tests have no network."""

import site
import subprocess
import sys
import venv

import pytest
from support import ROOT


def call(*words, cwd=None):
    return subprocess.check_output([str(word) for word in words], cwd=cwd, text=True)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_when_installed_outside_the_checkout(source, tmp_path):
    venv.create(tmp_path / "env", with_pip=True)
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    python = tmp_path / "env/bin/python"
    call(python, "-m", "pip", "uninstall", "--yes", "setuptools")
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    wanted = f"git+file://{ROOT}"
    if source == "wheel":
        call("git", "clone", "--quiet", ROOT, tmp_path / "clone")
        call(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, tmp_path / "clone")
        (wanted,) = tmp_path.glob("*.whl")
    call(
        python, "-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed", wanted
    )
    assert str(packages) in call(python, "-c", "import caretune.tuning as t; print(t.__file__)", cwd=tmp_path)
    assert not {"datasets", "models", "tuning", "tests"} & {path.name for path in packages.iterdir()}
    assert "better than chance" in call(tmp_path / "env/bin/caretune", "demo", cwd=tmp_path)
