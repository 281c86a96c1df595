"""What the report says of the patients: their characteristics, and whether there were enough of them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ...datasets.arrays import Array
from ...datasets.case_mix import Characteristic, characteristics_of, describe
from ...datasets.cohort.splits import SHIPPED
from ...datasets.dataset import Dataset
from ...datasets.preprocessing.encoding import Encoder
from ..storage.records import CaseMix, PatientGroup, SampleSize
from ..study.matrices import SplitData

MOST_PREDICTORS = 60
MOST_OUTCOME_GROUPS = 6
MOST_DESCRIBED_ROWS = 100_000  # Medians and shares are settled long before this.


def patient_group(
    title: str, frame: pd.DataFrame, rows: Array, characteristics: Sequence[Characteristic], encoder: Encoder
) -> PatientGroup:
    """`rows` are the group's positions in the frame."""
    sampled = rows[:: 1 + len(rows) // MOST_DESCRIBED_ROWS]
    columns = list(dict.fromkeys(each.column for each in characteristics))
    descriptions = describe(characteristics, encoder.features, frame[columns].iloc[sampled])
    return PatientGroup(title=title, rows=len(rows), descriptions=descriptions)


def case_mixes(dataset: Dataset, shipped: SplitData) -> tuple[CaseMix, CaseMix]:
    """The cohort by its outcome, and then the development patients beside any that were kept apart from them."""
    encoder = shipped.preparation.encoder
    frame = dataset.rows.frame
    development = dataset.splits[SHIPPED].development
    strongest = [each.column for each in dataset.screen.strongest if each.column in encoder.names]
    shown = set(list(dict.fromkeys([*strongest, *encoder.names]))[:MOST_PREDICTORS])
    features = [feature for feature in encoder.features if feature.name in shown]
    lines = [line for each in features for line in characteristics_of(each, frame[each.name].iloc[development])]

    def case_mix(groups: Mapping[str, tuple[pd.DataFrame, Array]]) -> CaseMix:
        described = [patient_group(title, *own, lines, encoder) for title, own in groups.items() if len(own[1])]
        return CaseMix(characteristics=lines, groups=described, left_out=len(encoder.names) - len(shown))

    by_outcome = {title: (frame, np.flatnonzero(rows)) for title, rows in dataset.rows.target.groups().items()}
    everybody = {"All": (frame, np.arange(len(frame)))}
    held_out = shipped.held_out.frame, np.arange(len(shipped.held_out))
    return (
        case_mix(everybody | by_outcome if len(by_outcome) <= MOST_OUTCOME_GROUPS else everybody),
        case_mix({"Development": (frame, development), "Held out": held_out}),
    )


def sample_size(dataset: Dataset, shipped: SplitData) -> SampleSize:
    """Every candidate counts, also one that was then left out. A category has a parameter for each level but one."""
    candidates = (dataset.rows.frame[name] for name in dataset.cohort.predictors)
    parameters = sum(1 if pd.api.types.is_float_dtype(cells) else max(1, cells.nunique() - 1) for cells in candidates)
    problem = shipped.problem
    patients = len(np.unique(dataset.rows.patients[dataset.splits[SHIPPED].development]))
    return SampleSize(parameters=parameters, patients=patients, needs=problem.task.sample_size(problem.y, parameters))
