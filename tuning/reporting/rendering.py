"""Fills the templates. A table's text is escaped, and stays text."""

from __future__ import annotations

import functools
import math
from pathlib import Path
from typing import Any

import jinja2
import markupsafe

from ...datasets.errors import printable

SCORE_NAMES = {"auc": "AUC", "average_precision": "Average precision", "log_loss": "Log loss", "brier": "Brier score",
               "accuracy": "Accuracy", "precision": "Precision", "recall": "Recall (sensitivity)",
               "specificity": "Specificity", "f1": "F1", "weighted_precision": "Weighted precision",
               "weighted_recall": "Weighted recall", "weighted_f1": "Weighted F1"}  # fmt: skip


def number(value: float | None, form: str = ".3f") -> str:
    return "–" if value is None or math.isnan(value) else format(value, form)


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates.filters["n"] = number
    templates.globals["names"] = SCORE_NAMES
    return templates


def render(template: str, **values: Any) -> markupsafe.Markup:
    return markupsafe.Markup(_templates().get_template(f"{template}.jinja").render(values))
