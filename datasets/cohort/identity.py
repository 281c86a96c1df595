"""Decides which column says who the patient is.

The evidence is structure: the column divides the rows into small groups, within which other columns stay constant
far beyond chance. That holds in any language, and whether or not the outcome varies between a patient's rows.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..arrays import Array
from ..decisions import Answer, Decision, Question
from ..parsing.names import names_a_patient, names_a_person, names_a_record
from ..parsing.table import Table
from ..settings import TableSettings
from ..wording import listed
from .agreement import (
    CONSTANT_SHARE,
    EMPTY,
    MOST_COLUMNS,
    ROWS_SEARCHED,
    SMALL_GROUPS,
    CodedColumns,
    coded_outcome,
    codes_of,
    pairs_of,
)
from .copies import first_of_equal_rows
from .look_alikes import TRAIT_KAPPA, find_look_alikes
from .patients import MANY_BLANKS, is_written_once, may_be_written_once

FEWEST_GROUPS = 20
LARGEST_GROUP_SHARE = 0.1  # A value that a tenth of the rows have is a common answer, and no patient.
FEWEST_KNOWN = 0.6  # An identifier is on most rows.
NEARLY_UNIQUE = 1.25  # An identifier with so few rows a value has a few repeats, too few to give any evidence.
FOLLOWING_CORRELATION = 0.98
LAST_COLUMNS_SEARCHED = 20
MUCH_FINER = 1.2
# How strongly the outcome must agree within the groups to count: beside other evidence, and on its own.
OUTCOME_KAPPA = 0.1
OUTCOME_KAPPA_ALONE = 0.4


@dataclass(frozen=True)
class Identity:
    patient: str | None = None
    """The column that says who the patient is. It may have a single row for each."""
    written_once: bool = False
    """Whether it stands only on each patient's first row."""
    row_identifier: str | None = None
    """A column that has a value of its own for every row."""
    decision: Decision | None = None
    question: Question | None = None
    """While this is open, `patient` is the column that it asks about."""


@dataclass(frozen=True)
class _Grouping:
    """How one column groups the rows."""

    name: str
    is_identifier: bool
    """Whether its name or its form already shows it to be an identifier of something."""
    is_words: bool
    """Whether its values have no digits, as the names of places and diagnoses have none."""
    groups: int
    mean_size: float
    traits: list[str]
    """The other columns that are constant within its groups."""
    mostly_traits: bool
    outcome_kappa: float
    """How strongly the outcome agrees within its groups, or 0 if chance could explain it."""
    evidence: float

    @property
    def is_evident(self) -> bool:
        small = self.mean_size <= SMALL_GROUPS
        if len(self.traits) >= 2:
            return small or self.mostly_traits or self.outcome_kappa >= CONSTANT_SHARE
        return self.is_identifier and small and bool(self.traits or self.outcome_kappa >= OUTCOME_KAPPA)

    @property
    def is_possible(self) -> bool:
        """If the outcome does not agree within the groups, splitting them flatters nothing, so nothing is asked."""
        if self.is_words and not self.is_identifier:
            return False
        return self.outcome_kappa >= (OUTCOME_KAPPA if self.traits else OUTCOME_KAPPA_ALONE)

    def description(self) -> str:
        alike = []
        if self.traits:
            alike.append(f"the same {listed(self.traits, 4)}")
        if self.outcome_kappa >= OUTCOME_KAPPA:
            alike.append("the same outcome" if self.outcome_kappa >= CONSTANT_SHARE else "often the same outcome")
        return (
            f"{self.name!r} has {self.groups:,} values, with {self.mean_size:.1f} rows each on average, and rows that "
            f"share a value have {', and '.join(alike)}"
        )


def _could_identify(cells: pd.Series) -> bool:
    return not pd.api.types.is_float_dtype(cells) or not (cells.to_numpy() % 1 > 0).any()


def _is_words(cells: pd.Series) -> bool:
    return isinstance(cells.dtype, pd.CategoricalDtype) and not cells.cat.categories.str.contains(r"\d").any()


def _follows(codes: Array, groups: Array) -> bool:
    """Whether a column rises or falls with the one that makes the groups, as a measure does in another unit."""
    known = (codes != EMPTY) & (groups != EMPTY)
    return bool(abs(np.corrcoef(codes[known], groups[known])[0, 1]) >= FOLLOWING_CORRELATION)


def _groupings(table: Table, candidates: Sequence[str], target: str | None, strata: Array) -> Iterator[_Grouping]:
    frame = table.frame.iloc[:ROWS_SEARCHED]
    # Copies of a row agree in everything, which would make each of its measures look like an identifier.
    shared_columns = [name for name in frame if table.kinds[name] != "identifier" or not frame[name].is_unique]
    distinct_rows = first_of_equal_rows(frame[shared_columns])
    frame = frame[distinct_rows]
    columns = CodedColumns(frame[[name for name in frame if name != target]])
    outcome = coded_outcome(strata[:ROWS_SEARCHED][distinct_rows])
    for name in candidates:
        if not _could_identify(frame[name]):
            continue
        groups = codes_of(frame[name])
        sizes = np.bincount(groups[groups != EMPTY])
        if len(sizes) < FEWEST_GROUPS or sizes.sum() < FEWEST_KNOWN * len(groups):
            continue
        if sizes.max() == 1 or sizes.max() > LARGEST_GROUP_SHARE * len(groups):
            continue
        pairs = pairs_of(groups)
        within = columns.agreement(*pairs)
        is_trait = within.beyond_chance(TRAIT_KAPPA) & (within.rate >= CONSTANT_SHARE)
        for column in np.flatnonzero(is_trait):
            is_trait[column] = not _follows(columns.codes[:, column], groups)
        of_outcome = outcome.agreement(*pairs)
        yield _Grouping(
            name=name,
            is_identifier=table.kinds[name] == "identifier",
            is_words=_is_words(frame[name]),
            groups=len(sizes),
            mean_size=float(sizes.mean()),
            traits=[trait for trait, is_one in zip(columns.names, is_trait) if is_one],
            mostly_traits=bool(is_trait.sum() >= (len(columns.names) - 1) / 2),
            outcome_kappa=float(of_outcome.kappa[0]) if of_outcome.beyond_chance(kappa=0)[0] else 0.0,
            evidence=float(within.evidence[is_trait].sum() + of_outcome.evidence[0]),
        )


def _question(grouping: _Grouping, table: Table, settings: TableSettings) -> Question:
    name = grouping.name
    kind = "number" if table.columns[name].read == "number" and not grouping.is_identifier else "category"
    return Question(
        asks=f"Does {name!r} say who the patient is?",
        seen=f"{grouping.description()}. Chance would not give that.",
        matters=(
            "If one patient has several rows, they must all stay on one side of the split. Otherwise the model is "
            "tested on patients whom it has already seen, and scores better than it will on new ones."
        ),
        answers=[
            Answer.adding("Yes. Keep the rows that share a value together.", settings, group=name),
            Answer.adding("No. It is an ordinary predictor.", settings, kinds={name: kind}),
        ],
        remark=f"If it is a hospital or a doctor, `site: {name}` tests the model on those that it has not seen.",
    )


def _repeats(cells: pd.Series) -> bool:
    return bool(cells.dropna().duplicated().any())


def _row_identifier(frame: pd.DataFrame, identifiers: Sequence[str]) -> str | None:
    """Of those that never repeat, one named for the patient comes first, and one that only counts the rows last."""
    unique = [name for name in identifiers if not _repeats(frame[name])]

    def preference(name: str) -> tuple[bool, bool, bool]:
        cells = frame[name]
        counts_rows = pd.api.types.is_float_dtype(cells) and bool((cells.diff().iloc[1:] == 1).all())
        return not names_a_patient(name), not names_a_record(name), counts_rows

    return min(unique, key=preference, default=None)


def _by_structure(table: Table, settings: TableSettings, strata: Array, has_unique_patient: bool) -> _Grouping | None:
    """The likeliest grouping. Beside a patient identifier that never repeats, one counts only if it could flatter."""
    decided = {settings.target, settings.site, settings.date, settings.time and settings.time.column}
    decided |= set(settings.duration)
    decided |= {name for name, kind in settings.kinds.items() if kind != "identifier"}
    names = list(table.kinds)
    at_either_end = {*names[:MOST_COLUMNS], *names[-LAST_COLUMNS_SEARCHED:]}  # A wide table's middle is measures.
    candidates = [
        name
        for name, kind in table.kinds.items()
        if name not in decided
        and (kind == "identifier" or names_a_person(name) or (kind in ("number", "category") and name in at_either_end))
    ]
    plausible = [
        grouping
        for grouping in _groupings(table, candidates, settings.target, strata)
        if grouping.is_possible or (grouping.is_evident and not has_unique_patient)
    ]
    return max(plausible, key=lambda each: (each.is_evident, each.is_identifier, each.evidence), default=None)


def _is_only_a_trait(grouping: _Grouping, table: Table, target: str | None, strata: Array) -> bool:
    """Whether it is a measure that a patient's rows share, and other columns tell the patients apart more finely."""
    if grouping.is_identifier:
        return False
    measures = [name for name, kind in table.kinds.items() if kind in ("number", "category") and name != target]
    look_alikes = find_look_alikes(table.frame[measures], strata)
    if look_alikes is None:
        return False
    known = table.frame[grouping.name].notna().to_numpy()
    return len(np.unique(look_alikes.groups[known])) >= MUCH_FINER * int(table.frame[grouping.name].nunique())


def _by_name_alone(frame: pd.DataFrame, repeating: Sequence[str], *, study_expects_repeats: bool) -> str | None:
    """An identifier that repeats without evidence of what it identifies. A doctor's number is not taken."""
    for name in repeating:
        nearly_unique = frame[name].count() <= NEARLY_UNIQUE * frame[name].nunique()
        if names_a_record(name) or nearly_unique:
            return name
    return repeating[0] if study_expects_repeats and len(repeating) == 1 else None


def find_identity(table: Table, settings: TableSettings, strata: Array) -> Identity:
    """`strata` are those of the outcome, and are all unknown if there is none."""
    frame = table.frame
    identifiers = [name for name, kind in table.kinds.items() if kind == "identifier" and name != settings.site]
    row_identifier = _row_identifier(frame, identifiers)

    def is_on_first_rows_only(name: str) -> bool:
        many_blanks = may_be_written_once(frame[name]) and frame[name].isna().mean() >= MANY_BLANKS
        return (settings.time is not None and many_blanks) or is_written_once(frame, name)

    def settled(name: str, reason: str) -> Identity:
        written_once = is_on_first_rows_only(name)
        decision = None
        if written_once or _repeats(frame[name]):
            decision = Decision(f"Patients were identified by {name!r}, {reason}.", stated=name == settings.group)
        return Identity(name, written_once, row_identifier, decision)

    if settings.group:
        return settled(settings.group, "as the study states")
    repeating = sorted((name for name in identifiers if _repeats(frame[name])), key=lambda name: frame[name].nunique())
    if named := [name for name in repeating if names_a_patient(name)]:
        return settled(named[0], "as its name says")
    if row_identifier and is_on_first_rows_only(row_identifier):
        return settled(row_identifier, "which stands only on each patient's first row")
    has_unique_patient = row_identifier is not None and names_a_patient(row_identifier)
    grouping = _by_structure(table, settings, strata, has_unique_patient)
    if grouping and grouping.is_evident:
        return settled(grouping.name, f"because {grouping.description().replace(repr(grouping.name), 'it', 1)}")
    expects_repeats = bool(settings.time or settings.rows) and not has_unique_patient
    if not has_unique_patient and (name := _by_name_alone(frame, repeating, study_expects_repeats=expects_repeats)):
        return settled(name, "as the one identifier that repeats")
    if grouping and not _is_only_a_trait(grouping, table, settings.target, strata):
        return Identity(grouping.name, False, row_identifier, question=_question(grouping, table, settings))
    return Identity(row_identifier, False, row_identifier)
