"""What became of each column of the table."""

from __future__ import annotations

from enum import StrEnum, auto


class ColumnStatus(StrEnum):
    """The names are saved in a run's files. The descriptions are only shown."""

    KEPT = auto()
    TARGET = auto()
    DURATION = auto()
    IDENTIFIER = auto()
    FREE_TEXT = auto()
    DATE = auto()
    EMPTY = auto()
    CONSTANT = auto()
    DROPPED = auto()
    NOT_A_FEATURE = auto()
    ORDERS_ROWS = auto()
    HELD_OUT_SITE = auto()
    HELD_OUT_DATE = auto()
    AFTER_BASELINE = auto()
    MISSING_CARE = auto()
    NOT_SELECTED = auto()

    @property
    def reason(self) -> str:
        return _REASONS[self]

    @property
    def description(self) -> str:
        is_used = self in (ColumnStatus.KEPT, ColumnStatus.TARGET, ColumnStatus.DURATION)
        return self.reason if is_used else f"left out: {self.reason}"


_REASONS = {
    ColumnStatus.KEPT: "kept",
    ColumnStatus.TARGET: "the target",
    ColumnStatus.DURATION: "the duration",
    ColumnStatus.IDENTIFIER: "an identifier",
    ColumnStatus.FREE_TEXT: "free text or names",
    ColumnStatus.DATE: "a date",
    ColumnStatus.EMPTY: "empty",
    ColumnStatus.CONSTANT: "constant",
    ColumnStatus.DROPPED: "dropped by the study",
    ColumnStatus.NOT_A_FEATURE: "not among the study's features",
    ColumnStatus.ORDERS_ROWS: "orders a patient's rows",
    ColumnStatus.HELD_OUT_SITE: "the site that is held out",
    ColumnStatus.HELD_OUT_DATE: "the date that is held out",
    ColumnStatus.MISSING_CARE: "Missing Care",
    ColumnStatus.NOT_SELECTED: "Missing Care's variable selection",
    ColumnStatus.AFTER_BASELINE: "recorded only after the baseline",
}
