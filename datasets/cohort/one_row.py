"""Turns each patient's rows into one: the baseline of a long export, or the first values within a window."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..arrays import Array
from ..cells import name_key
from ..errors import InputError
from ..settings import FirstValues

# What REDCap calls its own columns, in an export of raw data and in one of labels.
EVENT_COLUMNS = ("redcapeventname", "eventname")
INSTRUMENT_COLUMNS = ("redcaprepeatinstrument", "repeatinstrument")
INSTANCE_COLUMNS = ("redcaprepeatinstance", "repeatinstance")
_ARM = re.compile(r" \(?arm \d+.*$")  # An event's answer ends in ` arm 1`, or in ` (arm 1: drug)`.
WINDOW_ROUNDING = 1e-6


def event_of(answer: str) -> str:
    """An event's name without its arm, as every arm has a baseline of its own."""
    return _ARM.sub("", answer)


def events_in_order(cells: pd.Series, patients: Array) -> list[str]:
    """An export lists each patient's events in order, but a patient may lack some."""
    events = cells.map(event_of, na_action="ignore").astype(object)
    visits = pd.DataFrame({"patient": patients, "event": events.to_numpy()}).dropna().drop_duplicates()
    place = visits.groupby("patient").cumcount().groupby(visits["event"], sort=False).max()
    return list(place.sort_values(kind="stable").index)


@dataclass(frozen=True)
class LongExport:
    """A table in which a patient's rows are different forms or events, and each fills only its own columns."""

    event: str | None = None
    instrument: str | None = None
    instance: str | None = None
    """These three are the columns that say what a row is, as far as the table has them."""
    baseline: tuple[str, ...] = ()
    """The event at which a prediction would be made, after any that come before it."""

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.event, self.instrument, self.instance) if name]

    def at_events(self, frame: pd.DataFrame, events: Sequence[str]) -> Array:
        at: Array = frame[self.event].map(event_of, na_action="ignore").isin(events).to_numpy(bool)
        return at

    def at_baseline_event(self, frame: pd.DataFrame) -> Array:
        if not self.baseline or self.event not in frame:
            return np.ones(len(frame), bool)
        return self.at_events(frame, self.baseline)

    def baseline_rows(self, frame: pd.DataFrame, patients: Array) -> Array:
        """Which rows are a patient's baseline forms. Where no column says so, that is the first row."""
        rows = self.at_baseline_event(frame)
        if self.instrument in frame:
            rows = rows & frame[self.instrument].isna().to_numpy()
        forms = pd.DataFrame({"patient": np.where(rows, patients, -1)})
        if self.event in frame:
            forms["event"] = frame[self.event].to_numpy()
        is_first: Array = ~forms.duplicated().to_numpy()
        return rows & is_first


def redcap_export(frame: pd.DataFrame, patients: Array) -> LongExport | None:
    """The baseline is the event that is called so, or else the one that most patients' rows begin with."""

    def column(keys: tuple[str, ...]) -> str | None:
        return next((name for name in frame.columns if name_key(name) in keys and frame[name].notna().any()), None)

    event, instrument, instance = column(EVENT_COLUMNS), column(INSTRUMENT_COLUMNS), column(INSTANCE_COLUMNS)
    if event is None or pd.api.types.is_float_dtype(frame[event]):
        return LongExport(None, instrument, instance) if instrument else None
    first_events = frame[event].groupby(patients).first().dropna().map(event_of).astype(str)
    events = events_in_order(frame[event], patients)
    named = [position for position, name in enumerate(events) if name.startswith("baseline")]
    baseline = events[: named[0] + 1] if named else [first_events.mode().iloc[0]]
    return LongExport(event, instrument, instance, tuple(baseline))


def _within_window(frame: pd.DataFrame, patients: Array, time: FirstValues) -> Array:
    """The window opens at the patient's first dated row. An undated row may be late, so it is outside."""
    when = frame[time.column]
    if not pd.api.types.is_float_dtype(when):
        raise InputError(
            f"time: {time.column!r} holds neither dates nor numbers. If it names the visits, keep one of them with "
            f"`include: [{time.column} = NAME]` and `rows: all`."
        )
    elapsed = when - when.groupby(patients).transform("min")
    limit = np.inf if time.window is None else time.window + WINDOW_ROUNDING * max(time.window, 1)
    within: Array = (elapsed <= limit).to_numpy()
    return within


def _usable_rows(frame: pd.DataFrame, patients: Array, time: FirstValues | None, export: LongExport | None) -> Array:
    """The positions of the rows that may give predictors, with the earliest first."""
    is_baseline = export.baseline_rows(frame, patients) if export else np.zeros(len(frame), bool)
    if time is None:
        return np.flatnonzero(is_baseline)
    usable = _within_window(frame, patients, time)
    when = frame[time.column]
    if export is None:
        usable = usable | (when.groupby(patients).transform("count") == 0).to_numpy()  # These patients have no other.
    else:
        # Counted from a patient's first date, a later event would be in the window if the baseline had no date.
        at_baseline_event = export.at_baseline_event(frame)
        has_dated_baseline = when.where(at_baseline_event).groupby(patients).transform("count").to_numpy() > 0
        usable = is_baseline | (usable & (at_baseline_event | (has_dated_baseline & (time.window is not None))))
    rows = np.flatnonzero(usable)
    return rows[np.lexsort((when.to_numpy()[rows], ~is_baseline[rows]))]


def one_row_each(
    frame: pd.DataFrame, patients: Array, time: FirstValues | None, export: LongExport | None
) -> tuple[pd.DataFrame, Array]:
    """A row for each patient who has a usable one, in order of appearance, and those patients' numbers.

    Each cell is the column's earliest usable value. The index is that of the patient's first row.
    """
    usable = _usable_rows(frame, patients, time, export)
    firsts = frame.iloc[usable].groupby(patients[usable]).first()
    kept = firsts.index.to_numpy()
    first_rows = np.unique(patients, return_index=True)[1]
    return firsts.set_axis(frame.index[first_rows[kept]]), kept
