"""Decides which row of a long export gives a patient's outcome, when it is recorded more than once."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..arrays import Array
from ..cells import key
from ..decisions import Answer, Question
from ..errors import InputError
from ..outcomes.target import Target
from ..settings import TableSettings
from ..wording import listed, suggestion
from .one_row import LongExport, event_of, events_in_order
from .patients import SLIPS

# In `outcome_event`, these stand for a choice among each patient's own rows.
EVER = "<ever>"
LAST = "<last>"


def _last_of_each(rows: Array, patients: Array, target: Target) -> Array:
    finality = pd.Series(np.where(rows, target.finality, -1))
    is_last: Array = rows & (finality == finality.groupby(patients).transform("max")).to_numpy()
    return is_last


def _is_for_good(patients: Array, strata: Array) -> bool:
    """Whether the event never goes away again, as death does not."""
    if strata.max() != 1:
        return False
    outcomes = pd.Series(strata[strata >= 0]).groupby(patients[strata >= 0])
    has_had_it = outcomes.max() == 1
    return bool((outcomes.last()[has_had_it] == 0).mean() <= SLIPS)


def outcome_rows(
    frame: pd.DataFrame, patients: Array, target: Target, export: LongExport | None, settings: TableSettings
) -> Array:
    """Which rows may give a patient's outcome."""
    chosen = settings.outcome_event
    if chosen is None:
        return np.ones(len(frame), bool)
    outcomes = target.codes
    if chosen == LAST:
        return _last_of_each(target.known, patients, target)
    if settings.duration:
        raise InputError(f"outcome_event: a time to an event comes from all of a patient's rows, so give {LAST}.")
    if chosen == EVER:
        if outcomes.max() > 1:
            raise InputError(f"outcome_event: {EVER} needs an outcome with two classes. Join them with `labels:`.")
        worst = pd.Series(outcomes).groupby(patients).transform("max").to_numpy()
        return _last_of_each(outcomes == worst, patients, target)
    if export is None or export.event not in frame:
        raise InputError("outcome_event: the table has no column of events, such as REDCap's `redcap_event_name`.")
    events = events_in_order(frame[export.event], patients)
    event = event_of(key(chosen))
    if event not in events:
        raise InputError(f"outcome_event: there is no {chosen!r}. {suggestion(chosen, events)}")
    rows = export.at_events(frame, [event])
    if not _is_for_good(patients, outcomes):
        return rows
    # A patient who has died has no later visit. To leave them out would make every risk too low.
    came_earlier = export.at_events(frame, events[: events.index(event)]) & (outcomes == 1)
    with_earlier: Array = rows | (came_earlier & ~np.isin(patients, patients[rows & target.known]))
    return with_earlier


def which_outcome(
    frame: pd.DataFrame, patients: Array, target: Target, export: LongExport, settings: TableSettings
) -> Question:
    recorded = target.known
    outcomes = target.codes
    events = events_in_order(frame[export.event][recorded], patients[recorded]) if export.event else []
    when = "At or before" if _is_for_good(patients, outcomes) else "At"
    answers = [Answer.adding(f"{when} {event!r}.", settings, outcome_event=event) for event in events]
    if outcomes.max() == 1:
        answers.append(Answer.adding("Whether the patient ever had it.", settings, outcome_event=EVER))
    answers.append(Answer.adding("As it was last recorded.", settings, outcome_event=LAST))
    visits = f" ({listed(events)})" if events else ""
    return Question(
        asks=f"At which visit is the outcome {settings.target!r} to be taken?",
        seen=f"The export records it several times for a patient{visits}, and it changes between them.",
        matters="Each choice gives another outcome to predict. The predictors are taken from the baseline alone.",
        answers=answers,
    )
