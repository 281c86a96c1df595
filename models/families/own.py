"""What a user's own module and a user's own estimator have in common as families."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import tempfile
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

from ...datasets.errors import InputError
from ..own_code import Code, described
from ..problem import Shape
from ..tasks.base import Task
from ..trials import Config, Weights
from .base import Family

_IN_A_NEW_PROCESS = (
    "import pickle, sys; family, *work = pickle.load(sys.stdin.buffer); sys.stdout = sys.stderr; "
    "pickle.dump(family.failures_to_build(*work), sys.__stdout__.buffer)"
)


class OwnFamily(Family):
    key: ClassVar[Literal["module", "estimator"]]
    """The key of a study that names its code."""
    takes_other_keys = True  # They go to that code.

    def __init__(self, name: str, codes: Mapping[str, Code]) -> None:
        """`codes` are by the way that a study spells each. A configuration has the shorter `reference`."""
        self.name = name
        self.codes = {code.reference: code for code in codes.values()}
        self.references = {spelling: code.reference for spelling, code in codes.items()}

    def spelled(self, key: str, value: Any) -> Any:
        return self.references.get(value, value) if key == self.key else super().spelled(key, value)

    def code_of(self, config: Config) -> Code:
        return self.codes[config.params[self.key]]

    def code_to_save(self, config: Config, weights: Weights) -> Code | None:
        """What a saved model needs beside its weights. A model that has any loads only on trust."""
        return self.code_of(config)

    def describe_failure(self, error: Exception) -> str:
        return described(error, list(self.codes.values()))

    @abstractmethod
    def build(self, config: Config, shape: Shape) -> Any:
        """A new module or estimator."""

    @abstractmethod
    def remarks_on(self, config: Config, shape: Shape, task: Task) -> list[str]:
        """Refuse a configuration that could never give a model, and return what else its user should know."""

    def failures_to_build(self, configs: Sequence[Config], shape: Shape) -> dict[str, str]:
        """By configuration id, why it cannot be built."""
        failures = {}
        for config in configs:
            try:
                self.build(config, shape)
            except Exception as error:
                failures[config.id] = self.describe_failure(error)
        return failures

    def try_out(self, configs: Sequence[Config], shape: Shape, task: Task) -> list[str]:
        """Before any training, refuse code that would give no model, or one that could not be loaded elsewhere.

        A new process builds it in an empty folder. That shows whether it needs a file that would not travel with it.
        """
        one_for_each_code = list({config.params[self.key]: config for config in configs}.values())
        paths = map(os.path.abspath, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
        with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile() as work:
            pickle.dump((self, one_for_each_code, shape), work)
            work.seek(0)
            with subprocess.Popen(
                [sys.executable, "-c", _IN_A_NEW_PROCESS],
                stdin=work,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                cwd=empty,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
            ) as elsewhere:
                remarks = [remark for config in configs for remark in self.remarks_on(config, shape, task)]
                answer = elsewhere.communicate()[0]
        failures = pickle.loads(answer) if answer else {}
        for config in one_for_each_code:
            if config.id in failures and not self.failures_to_build([config], shape):
                raise InputError(
                    f"{config.params[self.key]} works here but not in a new process, so its model could not be loaded. "
                    f"Only the files that it names in `import` statements travel with it.\n{failures[config.id]}"
                )
        return list(dict.fromkeys(remarks))
