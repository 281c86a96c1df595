"""Opens the table that a study names."""

from __future__ import annotations

import pandas as pd

from ...datasets.dataset import Dataset, load_dataset
from ...datasets.errors import InputError
from ...datasets.files.blocks import Distribute
from ...datasets.files.part import Hints
from ...datasets.files.source import Source
from ...datasets.parsing.table import with_exact_names
from .grid import check_size
from .presets import with_preset_settings
from .study import Study


def open_source(study: Study, frame: pd.DataFrame | None = None) -> tuple[Study, Source]:
    """The study, with its columns spelled as the table spells them, and the open table."""
    data = study.data if frame is None else frame
    if data is None:
        raise InputError("The study names no table. Add `data: FILE`.")
    hints = (
        Hints(names=[study.target] if study.target else [])
        if study.columns is None
        else Hints(width=len(study.columns))
    )
    source = Source(data, study, hints)
    return study.changed(**with_exact_names(study, source.names)), source


def load_study(
    study: Study,
    frame: pd.DataFrame | None = None,
    test: pd.DataFrame | None = None,
    distribute: Distribute | None = None,
) -> tuple[Study, Dataset]:
    """The study as it applies to its table, and that table. `frame` and `test` stand in for the study's files.

    The table may have open questions. Whoever goes on to train must first call its `require_answers`.
    """
    if study.target is None:
        raise InputError("Name the outcome's column, with --target or `target:`.")
    for grid in study.grids:
        check_size(grid, study.sample)  # Too large a grid is refused before a large table is read.
    study, source = open_source(with_preset_settings(study), frame)
    return study, load_dataset(source, study, study.test if test is None else test, distribute)
