"""Keeps the `--out` of `predict` and of `report` from replacing anything that would be lost."""

from __future__ import annotations

from pathlib import Path

import yaml

from ...datasets.errors import InputError
from .folder import PREDICTIONS, RUN_FILE, STUDY_FILE
from .trials_table import TRIALS

_REPORT_MARK = ".caretune-report"


def claim_for_report(path: Path) -> None:
    """A report away from its run replaces nothing but an earlier such report."""
    taken = path.is_file() or any(path.glob("*"))
    if taken and not (path / _REPORT_MARK).exists():
        raise InputError(f"--out {path} holds other files, which could be lost. Give a new or empty folder.")
    path.mkdir(parents=True, exist_ok=True)
    (path / _REPORT_MARK).touch()


def _inputs_of(run: Path) -> list[Path]:
    """The tables that a run was made from. `run` may also be the run's model folder."""
    inputs = []
    for folder in (run, run.absolute().parent):
        if (folder / RUN_FILE).exists() and (folder / STUDY_FILE).exists():
            study = yaml.safe_load((folder / STUDY_FILE).read_bytes())
            inputs += [Path(study[key]) for key in ("data", "test") if study.get(key)]
    return inputs


def check_predictions_path(out: Path, data: Path, run: Path) -> None:
    """Predictions go in a table of their own: never over the input, the run's own data or a run's results."""
    if out.is_dir() or out.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"--out {out}: name a .csv or .parquet file.")
    if not out.exists():
        return
    for table in (data, *_inputs_of(run)):
        if table.exists() and (out.samefile(table) or out.parent.samefile(table)):  # A table may be a folder of parts.
            raise InputError(
                "--out is an input file, of this command or of the run, which would be lost. Name another."
            )
    if out.name in (PREDICTIONS, TRIALS) and (out.parent / RUN_FILE).exists():
        raise InputError(f"--out {out} is one of that run's own results, which would be lost. Name another.")
