"""Keeps the `--out` of the commands other than `run` from replacing anything that would be lost."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import yaml

from ...datasets.errors import InputError
from .folder import PREDICTIONS, RUN_FILE, STUDY_FILE
from .model_folder import MODEL_FOLDER
from .trials_table import TRIALS

_REPORT_MARK = ".caretune-report"
_VALIDATION_MARK = ".caretune-validation"


def _check_free(path: Path, mark: str) -> None:
    if file := next((parent for parent in path.parents if parent.is_file()), None):
        raise InputError(f"--out {path}: {file} is a file, and cannot hold a folder.")
    taken = path.is_file() or any(path.glob("*"))
    if taken and not (path / mark).exists():
        raise InputError(f"--out {path} holds other files, which could be lost. Give a new or empty folder.")


def claim_for_report(path: Path) -> None:
    """A report away from its run replaces nothing but an earlier such report."""
    _check_free(path, _REPORT_MARK)
    path.mkdir(parents=True, exist_ok=True)
    (path / _REPORT_MARK).touch()


def check_validation_folder(path: Path, identity: Sequence[str], *, recalibrating: bool) -> None:
    """A validation replaces nothing but an earlier one of the same model on the same file, which `identity` names."""
    _check_free(path, _VALIDATION_MARK)
    if (path / _VALIDATION_MARK).exists() and (path / _VALIDATION_MARK).read_text().split() != list(identity):
        raise InputError(
            f"--out {path} holds a validation of another model or file, which would be lost. Name another."
        )
    if (path / MODEL_FOLDER).exists() and not recalibrating:
        raise InputError(f"--out {path} holds a recalibrated model, which would lose its report. Name another.")


def claim_for_validation(path: Path, identity: Sequence[str]) -> None:
    path.mkdir(parents=True, exist_ok=True)
    (path / _VALIDATION_MARK).write_text(" ".join(identity))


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
    if out.name in (PREDICTIONS, TRIALS) and any((out.parent / name).exists() for name in (RUN_FILE, _VALIDATION_MARK)):
        raise InputError(f"--out {out} is one of that run's own results, which would be lost. Name another.")
