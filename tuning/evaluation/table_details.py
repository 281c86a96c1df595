"""What the report says of the table. Only counts and shares leave here, and never a patient's row."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ...datasets.cohort.rows import FlowStep
from ...datasets.cohort.splits import SHIPPED
from ...datasets.cohort.status import ColumnStatus
from ...datasets.dataset import Dataset
from ...datasets.preprocessing.encoding import Feature, missing_share
from ...datasets.preprocessing.preparation import Preparation
from ...models.trials import digest
from ..storage.records import ColumnRow, Details, FlowRow, GapPicture, MissingCareChoice
from ..study.matrices import SplitData
from .patients import case_mixes, sample_size

MOST_BANDS = 24
FEWEST_ROWS_IN_A_BAND = 20  # With fewer, a band could show one patient's gaps.
MOST_PICTURED_COLUMNS = 120


def _what_a_gap_becomes(feature: Feature | None) -> str:
    if feature is None:
        return ""
    parts = []
    if feature.scale:
        parts.append(f"filled with {feature.fill:.4g}")
    elif feature.one_hot:
        parts.append("no level")
    if feature.indicator:
        parts.append("marked as empty")
    return ", ".join(parts)


def _picture(frame: pd.DataFrame, missing: pd.Series) -> GapPicture:
    """Columns and rows are both put in order of emptiness, and the rows are then joined into bands."""
    names = list(missing.sort_values(kind="stable").index)
    names = names[:: math.ceil(len(names) / MOST_PICTURED_COLUMNS)]
    order = np.argsort(missing_share(frame, names), kind="stable")
    bands = max(1, min(MOST_BANDS, len(order) // FEWEST_ROWS_IN_A_BAND))
    starts = np.linspace(0, len(order), bands, endpoint=False).astype(int)
    sizes = np.diff(starts, append=len(order))
    shares = [np.add.reduceat(frame[name].isna().to_numpy()[order], starts, dtype=float) / sizes for name in names]
    return GapPicture(columns=names, shares=np.round(shares, 2).tolist())


def _flow_row(step: FlowStep, columns: int | None) -> FlowRow:
    return FlowRow(title=step.title, rows=step.rows, counts=step.counts, columns=columns)


def _flow(dataset: Dataset, splits: Sequence[SplitData], cohort: FlowRow) -> list[FlowRow]:
    shipped = splits[SHIPPED]
    kept = len(shipped.preparation.encoder.names)
    development = dataset.rows.target.take(dataset.splits[SHIPPED].development)
    held_out = shipped.held_out.target.followed_by([split.held_out.target for split in splits[1:]])
    nested = len(splits) > 1
    development_title = "Development of the shipped model" if nested else "Development"
    held_out_title = f"Held out in turn, over {len(splits) - 1} outer folds" if nested else "Held out"

    flow = [_flow_row(step, len(dataset.cohort.table.columns)) for step in dataset.rows.flow]
    flow.append(cohort)
    flow.append(_flow_row(FlowStep.of(development_title, development), cohort.columns))
    trained_on = development.take(shipped.problem.trainable)
    flow.append(_flow_row(FlowStep.of("Trained on, after Missing Care", trained_on), kept))
    for step in dataset.external.rows.flow if dataset.external else []:
        flow.append(_flow_row(replace(step, title=f"Test file: {step.title}"), None))
    flow.append(_flow_row(FlowStep.of(held_out_title, held_out), kept))
    return flow


def _hash_of_folds(dataset: Dataset) -> str:
    split = dataset.splits[SHIPPED]
    target = dataset.rows.target
    arrays = [dataset.rows.frame.index[split.development].to_numpy(), target.values, split.fold]
    return digest([dataset.cohort.source.fingerprint, target.stratum_names, *(array.tobytes() for array in arrays)])


def _missing_care(preparation: Preparation, statuses: Mapping[str, ColumnStatus]) -> MissingCareChoice:
    return MissingCareChoice(
        method=preparation.care.method,
        max_column_missing=preparation.care.max_column_missing,
        top=preparation.care.top,
        max_row_missing=preparation.selection.max_row_missing,
        selects_variables=ColumnStatus.NOT_SELECTED in statuses.values(),
        note=preparation.selection.note,
        comparison=preparation.comparison,
    )


def describe_table(dataset: Dataset, splits: Sequence[SplitData]) -> Details:
    cohort = dataset.cohort
    rows = dataset.rows
    preparation = splits[SHIPPED].preparation
    task = splits[SHIPPED].problem.task
    missing = pd.Series({name: 1 - cells.count() / len(cells) for name, cells in rows.frame.items()})
    features = {feature.name: feature for feature in preparation.encoder.features}
    statuses = preparation.statuses(cohort.statuses)
    columns = [
        ColumnRow(
            name=name,
            kind=kind,
            missing=missing[name],
            gaps=_what_a_gap_becomes(features.get(name)),
            status=statuses[name],
        )
        for name, kind in cohort.table.kinds.items()
    ]
    candidates = _flow_row(FlowStep.of("Candidate predictors", rows.target), len(cohort.predictors))
    case_mix, split_mix = case_mixes(dataset, splits[SHIPPED])
    return Details(
        name=cohort.source.name,
        sha256=cohort.source.fingerprint,
        splits=_hash_of_folds(dataset),
        outcome=task.name,
        task=task.saved(),
        strata=list(rows.target.counts()),
        strata_in_words=rows.target.strata_in_words,
        patients=int(rows.patients.max()) + 1,
        notes=dataset.notes,
        decisions=[decision.text for decision in dataset.decisions],
        exclusions=rows.exclusion_notes(),
        cohort=candidates,
        flow=_flow(dataset, splits, candidates),
        columns=columns,
        picture=_picture(rows.frame, missing[cohort.predictors]),
        missing_care=_missing_care(preparation, statuses),
        leaks=dataset.screen.leaks,
        strongest=[each for each in dataset.screen.strongest if each.column in features],
        warnings=dataset.screen.warnings,
        case_mix=case_mix,
        split_mix=split_mix,
        sample_size=sample_size(dataset, splits[SHIPPED]),
    )
