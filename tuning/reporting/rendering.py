"""Fills the templates. A table's text is escaped, and stays text."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from ...datasets.wording import printable
from ...models.tasks import TASKS

UNDEFINED = "–"


def number(value: float | None, form: str = ".3f") -> str:
    """Under a form that ends in `g`, a large number is written out in full, and not with an exponent."""
    if value is None or math.isnan(value):
        return UNDEFINED
    text = format(value, form.replace(".", "z.", 1))  # The z keeps a tiny negative number from showing as -0.000.
    return format(float(text), f"{'+' * form.startswith('+')},.0f") if "e+" in text else text


def _exact(value: float) -> str:
    """Every digit that it has, and no exponent."""
    return np.format_float_positional(value + 0.0, trim="-")


def _span(bounds: Sequence[float], form: str = ".3f") -> str:
    low, high = bounds
    return UNDEFINED if math.isnan(low) else f"{number(low, form)} to {number(high, form)}"


def _task_template(name: str) -> str | None:
    """A task's template is asked for by the task's name."""
    return TASKS[name].template.read_text(encoding="utf-8") if name in TASKS else None


@functools.cache
def _templates() -> jinja2.Environment:
    loaders = [jinja2.FileSystemLoader(Path(__file__).with_name("templates")), jinja2.FunctionLoader(_task_template)]
    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates.filters |= {"number": number, "exact": _exact, "span": _span, "count": "{:,}".format}
    return templates


def render(template: str, **values: Any) -> Markup:
    return Markup(_templates().get_template(f"{template}.jinja").render(values))
