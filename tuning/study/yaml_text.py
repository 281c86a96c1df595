"""Reads the YAML of a study file, and of `--set`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any, ClassVar

import yaml

from ...datasets.errors import InputError


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text, for the settings to interpret. So a label `no` or `007` stays what it is."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        if repeated := [key for key in keys if keys.count(key) > 1]:
            raise yaml.MarkedYAMLError(problem=f"{repeated[0]!r} is given twice", problem_mark=node.start_mark)
        return super().construct_mapping(node, deep)


# Of YAML's own readings of plain text, only these two are kept.
_Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"^(?:~|null|)$"), ["~", "n", ""])
_Loader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile(r"^<<$"), ["<"])


def parse_yaml(text: str | bytes, where: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{where}{line}: {error.problem}. Quote a value that holds `:`, `#` or `,`.") from None
    except yaml.YAMLError:
        raise InputError(f"{where} is not text in UTF-8. Save it as UTF-8.") from None


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`--set key=value`, where the value is YAML."""
    settings = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {assignment!r}.")
        # A single character is taken as it is, as in `delimiter=,`, which YAML would refuse.
        settings[key.strip()] = parse_yaml(value, f"--set {key}") if len(value) > 1 else value
    return settings
