"""A user's own code, held as text so that it can travel to workers and into a saved model."""

from __future__ import annotations

import builtins
import importlib
import linecache
import sys
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import PurePosixPath
from types import ModuleType
from typing import Any

from ..datasets.errors import InputError
from .trials import digest

IMPORTER = "import_the_estimator.py"


def is_reference(value: object) -> bool:
    """Whether a study's value names something in a file, as `file.py:Net` does."""
    return isinstance(value, str) and ".py:" in value


def _module_name(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace(".", "_").replace("/", ".")


class _Package(MetaPathFinder, Loader):
    """Imports some files under a name of their own, so that two models may each have a `layers.py`."""

    def __init__(self, name: str, files: Mapping[str, str]) -> None:
        self.name = name
        self.files = files
        self.paths = {f"{name}.{_module_name(path)}": path for path in files}
        # A file that stands alone may have the name of a library that it imports.
        self.neighbours = {_module_name(path).partition(".")[0] for path in files if len(files) > 1}

    def find_spec(self, fullname: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not any(f"{name}.".startswith(f"{fullname}.") for name in self.paths):
            return None
        is_folder = self.paths.get(fullname, "/__init__.py").endswith("/__init__.py")
        return ModuleSpec(fullname, self, is_package=is_folder)

    def exec_module(self, module: ModuleType) -> None:
        if path := self.paths.get(module.__name__):
            text = self.files[path]
            linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)  # For tracebacks.
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
            exec(compile(text, path, "exec", dont_inherit=True), vars(module))

    def _import(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        if level == 0 and name.partition(".")[0] in self.neighbours:
            return __import__(name, {"__package__": self.name}, None, fromlist, 1)
        return __import__(name, globals, locals, fromlist, level)


@dataclass(frozen=True)
class Code:
    reference: str
    """Such as `net.py:Net`, or the import path `lightgbm.LGBMClassifier`."""
    files: Mapping[str, str]
    """The text of that file and of the neighbours that it imports, by their paths from its folder.

    For an import path, a file called `IMPORTER` does the import.
    """

    @property
    def digest(self) -> str:
        """Format 1 had one file, and hashed only its text."""
        return digest(sorted(self.files.items()) if len(self.files) > 1 else next(iter(self.files.values())))

    def load(self) -> Any:
        """Run the file, once in each process, and return what the reference names in it."""
        is_in_a_file = is_reference(self.reference)
        path, name = self.reference.rsplit(":", 1) if is_in_a_file else (IMPORTER, self.reference.rpartition(".")[2])
        package = f"caretune_code_{digest(sorted(self.files.items()))}"
        if package not in sys.modules:
            sys.meta_path.append(_Package(package, self.files))
        return getattr(importlib.import_module(f"{package}.{_module_name(PurePosixPath(path).name)}"), name)

    def load_or_refuse(self) -> Any:
        try:
            return self.load()
        except Exception as error:
            raise InputError(f"Cannot load {self.reference}:\n{described(error, [self])}") from None


def described(error: BaseException, codes: Sequence[Code]) -> str:
    """The error, with only those frames that are in the user's files."""
    frames = traceback.extract_tb(error.__traceback__)
    own_frames = [frame for frame in frames if any(frame.filename in code.files for code in codes)]
    return "".join([*traceback.format_list(own_frames), *traceback.format_exception_only(error)]).rstrip()
