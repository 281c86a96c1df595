"""Reads all the code that a study names."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ....datasets.errors import InputError
from ....datasets.files.locate import existing
from ....models.families import FAMILIES, Family
from ....models.own_code import IMPORTER, Code, is_reference
from ..study import Study
from .neighbours import read_code, with_neighbours
from .references import LOSS, own_families, references_in


def _code(spelling: str, folder: Path | None, written_in: Mapping[str, str]) -> Code:
    """Its reference starts from `folder`, so that ids are the same on any machine."""
    if not is_reference(spelling):
        module, _, name = spelling.rpartition(".")
        return Code(spelling, with_neighbours(IMPORTER, f"from {module} import {name}\n", Path.cwd()))
    file, name = spelling.rsplit(":", 1)
    if file in written_in:
        return Code(spelling, with_neighbours(file, written_in[file], None))
    path = existing(file)
    try:
        files = with_neighbours(path.name, read_code(path), path.parent)
    except SyntaxError, UnicodeDecodeError:
        raise InputError(f"{file}, or a file that it imports, is not text in UTF-8. Save it as UTF-8.") from None
    return Code(f"{path.relative_to(folder or path.parent).as_posix()}:{name}", files)


def _codes_of_a_family(spellings: Sequence[str], written_in: Mapping[str, str]) -> dict[str, Code]:
    files = [Path(each.rsplit(":", 1)[0]) for each in spellings if is_reference(each)]
    folders = [file.parent for file in files if file.is_absolute()]
    common = Path(os.path.commonpath(folders)) if folders else None
    return {each: _code(each, common, written_in) for each in spellings}


@dataclass(frozen=True)
class OwnCode:
    by_family: dict[str, dict[str, Code]] = field(default_factory=dict)
    """The modules and the estimators. These, and the losses, are by the way that the study spells each."""
    losses: dict[str, Code] = field(default_factory=dict)
    metric: Code | None = None

    @classmethod
    def of(cls, study: Study) -> OwnCode:
        by_family = {
            name: _codes_of_a_family(references_in(study.grids, kind.key)[name], study.code)
            for name, kind in own_families(study.grids).items()
        }
        spellings = [each for own in references_in(study.grids, LOSS).values() for each in own]
        losses = {each: _code(each, None, study.code) for each in spellings}
        if len({code.reference for code in losses.values()}) < len(losses):
            raise InputError("loss: two files have the same name, and so do their functions. Rename one of them.")
        metric = _code(study.metric, None, study.code) if study.metric and is_reference(study.metric) else None
        return cls(by_family, losses, metric)

    def named(self, family: str, key: str, spelling: str) -> Code:
        return self.losses[spelling] if key == LOSS else self.by_family[family][spelling]

    def check_functions(self) -> None:
        for code in (*self.losses.values(), self.metric):
            if code and not callable(code.load_or_refuse()):
                raise InputError(f"{code.reference} must be a function.")

    def families(self, study: Study) -> dict[str, Family]:
        """Every family that the study can use."""
        return FAMILIES | {name: kind(name, self.by_family[name]) for name, kind in own_families(study.grids).items()}
