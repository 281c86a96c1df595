"""Decides whether any predictor comes after the outcome. No column is dropped unasked: a suspect is a question."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from ..arrays import Array
from ..cohort.build import Cohort
from ..cohort.splits import sample_rows
from ..cohort.status import ColumnStatus
from ..decisions import Answer, Decision, Question
from ..outcomes.classes import ClassTarget
from ..outcomes.target import Target
from ..settings import TableSettings
from ..wording import listed
from .association import Association, associations
from .follow_up import find_follow_up, statuses_of, times_that_end_with
from .leaks import find_leaks
from .measures import find_copies_of
from .sites import site_warnings

SCREENED_ROWS = 20_000
# One late column may be a slip. With so many, the table was plainly compiled after the outcome, and any strong
# column may be late too.
LATE_COLUMNS_OF_A_LATE_TABLE = 2
STRONG = 0.07  # A column of this strength has an AUC of about 0.67.
NAMES_IN_METHODS = 30
ONLY_STRONG = "it only predicts well, but this table seems to have been completed after the outcome"


@dataclass(frozen=True)
class Strength:
    """How well one column predicts the outcome alone."""

    column: str
    auc: float


@dataclass(frozen=True)
class Leak(Strength):
    how: str


@dataclass(frozen=True)
class Screen:
    leaks: list[Leak] = field(default_factory=list)
    """The predictors that may come after the outcome, and that the study has not vouched for."""
    strongest: list[Strength] = field(default_factory=list)
    """Every predictor, the strongest first."""
    warnings: list[str] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    question: Question | None = None


def _question(leaks: Sequence[Leak], file_column: Mapping[str, str], settings: TableSettings) -> Question:
    names = list(dict.fromkeys(file_column[leak.column] for leak in leaks))
    several = len(leaks) > 1
    it = "them" if several else "it"
    remark = "Or list under `features:` every column that is known in time."
    if several:
        remark = f"If only some are known in time, drop the others and add `--set not_leaks=all`. {remark}"
    answers = [
        Answer.adding(f"No. Leave {it} out.", settings, drop=names),
        Answer.adding(f"Yes. Keep {it}.", settings, not_leaks=names),
    ]
    telling = list(dict.fromkeys(file_column[leak.column] for leak in leaks if leak.how != ONLY_STRONG))
    if telling and (only_strong := [name for name in names if name not in telling]):
        meaning = "Those that only predict well would be. Keep them, and leave out the rest."
        answers.append(Answer.adding(meaning, settings, drop=telling, not_leaks=only_strong))
    return Question(
        asks=(
            "Would these columns be known at the time of prediction?"
            if several
            else f"Would {leaks[0].column!r} be known at the time of prediction?"
        ),
        seen="\n".join(f"- {leak.column!r} (AUC {leak.auc:.2f} alone): {leak.how}." for leak in leaks),
        matters=(
            "A column that is recorded after the outcome, or because of it, makes the model look far better than it "
            "will be for new patients. A very good honest predictor looks just the same, so only you can tell."
        ),
        answers=answers,
        remark=remark,
        parts=[_question([leak], file_column, settings) for leak in leaks] if several else [],
    )


def _with_duration(
    question: Question, leaks: Sequence[Leak], follow_up: Collection[str], settings: TableSettings
) -> Question:
    """The question about leaks, with one more answer for each column that looks like the follow-up time."""
    answers = [
        Answer.adding(f"{name!r} is the follow-up time. Predict the time to the event.", settings, duration=[name])
        for name in (leak.column for leak in leaks)
        if name in follow_up and settings.outcome is None
    ]
    return replace(question, answers=[*question.answers, *answers])


def _suspects(
    frame: pd.DataFrame, target: Target, columns: Sequence[Association], settings: TableSettings
) -> dict[str, str]:
    """By column, how it gives the outcome away. `columns` are the associations with the target's strata."""
    suspects: dict[str, str] = {}
    for groups, names in target.contrasts():
        suspects |= find_leaks(columns if names == target.stratum_names else associations(frame, groups, names))
    if target.measure is not None:
        suspects |= find_copies_of(target.measure, frame, "the duration" if settings.duration else "the outcome")
    if settings.duration and target.measure is not None:
        duration = settings.duration[-1]
        suspects |= find_follow_up(frame, *target.contrasts()[-1])
        other_times = times_that_end_with(frame.assign(**{duration: target.measure}), [duration])
        suspects = statuses_of(other_times, frame, target.measure) | suspects | other_times
    return suspects


def _company_of(late: Collection[str], frame: pd.DataFrame, columns: Sequence[Association]) -> dict[str, str]:
    """The further columns to ask about, in a table that is known to hold these `late` ones."""
    company = times_that_end_with(frame, late)
    if len(late) >= LATE_COLUMNS_OF_A_LATE_TABLE:
        for column in columns:
            if column.strength >= STRONG and column.is_beyond_chance(len(columns)):
                company.setdefault(column.name, ONLY_STRONG)
    return company


def _decisions(dropped: Sequence[str], kept_on_trust: Sequence[str], settings: TableSettings) -> list[Decision]:
    sentences = []
    if dropped:
        sentences.append(f"The authors left out {listed(dropped, NAMES_IN_METHODS)}.")
    if settings.not_leaks == "all" or settings.features is not None:
        sentences.append("The authors stated that every predictor is known at the time of prediction.")
    if kept_on_trust:
        names = listed(kept_on_trust, NAMES_IN_METHODS)
        sentences.append(
            f"A screen for columns that come after the outcome named {names}, which the authors vouched for."
        )
    return [Decision(sentence, stated=True) for sentence in sentences]


def screen(cohort: Cohort, development: Array, settings: TableSettings) -> Screen:
    """Only the `development` rows are read.

    The columns that the study drops are screened too. They show what kind of table this is, and with them an answer
    never uncovers a new question.
    """
    table = cohort.table
    predictors = cohort.predictors
    file_column = {name: column.file_column for name, column in table.columns.items()}
    dropped = [name for name, status in cohort.statuses.items() if status is ColumnStatus.DROPPED]
    screened = predictors + [name for name in dropped if table.kinds[name] in ("number", "category", "constant")]
    rows = development[sample_rows(cohort.rows.target.strata[development], SCREENED_ROWS)]
    frame = cohort.rows.frame.iloc[rows][screened]
    target = cohort.rows.target.take(rows)
    strata = target.strata
    names = target.stratum_names

    def is_vouched_for(name: str) -> bool:
        if name in dropped:
            return False
        return settings.features is not None or settings.not_leaks == "all" or file_column[name] in settings.not_leaks

    columns = associations(frame, strata, names)
    follow_up = find_follow_up(frame, strata, names) if isinstance(target, ClassTarget) else {}
    suspects = _suspects(frame, target, columns, settings) | follow_up
    late = [name for name in suspects if not is_vouched_for(name)]
    suspects = _company_of(late, frame, columns) | suspects
    strongest = [Strength(column.name, column.auc) for column in columns if column.name not in dropped]
    named = [each for each in strongest if each.column in suspects]
    leaks = [Leak(each.column, each.auc, suspects[each.column]) for each in named if not is_vouched_for(each.column)]
    kept_on_trust = [each.column for each in named if is_vouched_for(each.column)]
    may_be_sites = [name for name in predictors if name not in suspects]
    return Screen(
        leaks=leaks,
        strongest=strongest,
        warnings=list(site_warnings(frame[may_be_sites], strata, names)),
        decisions=_decisions(dropped, kept_on_trust, settings),
        question=_with_duration(_question(leaks, file_column, settings), leaks, follow_up, settings) if leaks else None,
    )
