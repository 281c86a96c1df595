"""Writes a class, a function or an estimator from a script or a notebook as a file that stands on its own.

A pickle would be shorter to make, but it could hold any of the script's data, and only this Python could open it.
"""

from __future__ import annotations

import ast
import builtins
import functools
import inspect
import linecache
import math
import symtable
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from ....datasets.errors import InputError
from .neighbours import is_installed

MOST_VALUES = 100  # A longer list or array may well be data about patients.
ADVICE = "Put it in a file, and name it as `file.py:Name`."


def _functions_of(value: Any) -> list[FunctionType]:
    """A function itself, or a class's own methods. Any that a decorator generated have no source to find."""
    members = list(vars(value).values()) if inspect.isclass(value) else [value]
    unwrapped = (inspect.unwrap(getattr(each, "fget", each)) for each in members)
    functions = [each for each in unwrapped if inspect.isfunction(each) and each.__module__ == value.__module__]
    return [each for each in functions if linecache.getlines(each.__code__.co_filename)]


def _spans(node: Any, function: FunctionType) -> bool:
    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", [])))
    return bool(first <= function.__code__.co_firstlineno <= node.end_lineno)


def _definition(value: Any) -> ast.AST:
    """A notebook's class does not know its cell, but its methods do."""
    functions = _functions_of(value)
    filenames = {each.__code__.co_filename for each in functions}
    text = "".join(linecache.getlines(filenames.pop())) if len(filenames) == 1 else ""
    if not functions:
        with suppress(OSError, TypeError):
            text = "".join(inspect.findsource(value)[0])
    found = [
        node
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.Lambda)
        and getattr(node, "name", "<lambda>") == value.__name__
        and all(_spans(node, each) for each in functions)
    ]
    if len(found) != 1:
        raise InputError(f"The source code of {value.__name__} cannot be found in one piece. {ADVICE}")
    return found[0]


def _outer_names(table: symtable.SymbolTable) -> Iterator[str]:
    yield from (each.get_name() for each in table.get_symbols() if each.is_referenced() and each.is_global())
    for inner in table.get_children():
        yield from _outer_names(inner)


def _surroundings(value: Any) -> dict[str, Any]:
    """What the names in its definition stand for."""
    names = dict(vars(sys.modules.get(value.__module__, builtins)))
    functions = _functions_of(value)
    for function in functions:
        names |= function.__globals__
    for function in functions:
        names |= inspect.getclosurevars(function).nonlocals
    return names


def _importable_from(value: Any) -> str | None:
    """The shortest name of a module that has it."""
    parts = str(getattr(value, "__module__", "")).split(".")
    modules = (".".join(parts[:length]) for length in range(1, len(parts) + 1))
    name = getattr(value, "__name__", "")
    return next((each for each in modules if vars(sys.modules.get(each, builtins)).get(name) is value), None)


class _File:
    def __init__(self, home: str) -> None:
        """The definitions of the module `home` are copied. Those of other modules are imported."""
        self.home = home
        self.statements = ["from __future__ import annotations"]
        self.bound: dict[str, Any] = {}

    def _copy_definition(self, name: str, value: Any) -> None:
        node = _definition(value)
        text = f"{name} = {ast.unparse(node)}" if isinstance(node, ast.Lambda) else ast.unparse(node)
        surroundings = _surroundings(value)
        table = symtable.symtable(f"{self.statements[0]}\n{text}", value.__name__, "exec")
        for needed in _outer_names(table):
            if needed in surroundings:
                self.bind(needed, surroundings[needed])
            elif not hasattr(builtins, needed) and needed != value.__name__:
                raise InputError(f"{value.__name__} uses `{needed}`, which cannot be found. {ADVICE}")
        self.statements.append(text)

    def bind(self, name: str, value: Any) -> str:
        """Give the value this name in the file."""
        if name in self.bound:
            if self.bound[name] is not value:
                raise InputError(f"Two different things are called `{name}`. Rename one of them.")
            return name
        self.bound[name] = value
        module = _importable_from(value)
        is_elsewhere = module and (is_installed(module) or value.__module__ not in ("__main__", self.home))
        if isinstance(value, ModuleType):
            self.statements.append(f"import {value.__name__} as {name}")
        elif is_elsewhere:
            self.statements.append(f"from {module} import {value.__name__} as {name}")
        elif (inspect.isclass(value) or inspect.isfunction(value)) and value.__name__ in (name, "<lambda>"):
            self._copy_definition(name, value)
        else:
            self.statements.append(f"{name} = {self.expression(value, name)}")
        return name

    def _library(self, name: str) -> str:
        return self.bind(name, sys.modules[name])

    def _call(self, function: str, args: Any, keywords: dict[str, Any], where: str) -> str:
        given = [self.expression(each, where) for each in args]
        given += [f"{key}={self.expression(each, where)}" for key, each in keywords.items()]
        return f"{function}({', '.join(given)})"

    def expression(self, value: Any, where: str) -> str:
        """Text that makes the value. `where` names it in a message."""
        kind = type(value)
        library = kind.__module__.partition(".")[0]
        if isinstance(value, np.generic):
            return self.expression(value.item(), where)
        if kind is float and not math.isfinite(value):
            return f"float('{value}')"
        if value is None or kind in (bool, int, float, str, slice, range):
            return repr(value)
        if kind in (list, tuple, set, dict) and len(value) <= MOST_VALUES:
            items = sorted(value, key=repr) if kind is set else value.items() if kind is dict else value
            listed = f"[{', '.join(self.expression(item, where) for item in items)}]"
            return listed if kind is list else f"{kind.__name__}({listed})"
        if library in ("numpy", "torch") and math.prod(getattr(value, "shape", [math.inf])) <= MOST_VALUES:
            make = f"{self._library(library)}.{'array' if library == 'numpy' else 'tensor'}"
            dtype = repr(str(value.dtype)) if library == "numpy" else value.dtype
            return f"{make}({self.expression(value.tolist(), where)}, dtype={dtype})"
        if library == "torch" and kind.__name__ == "device":
            return f"{self._library(library)}.device('{value}')"
        if inspect.isclass(value) or inspect.isfunction(value) or _importable_from(value):
            is_named = value.__name__.isidentifier()
            return self.bind(value.__name__ if is_named else f"function_{len(self.bound)}", value)
        if kind is functools.partial:
            return self._call(f"{self._library('functools')}.partial", [value.func, *value.args], value.keywords, where)
        if hasattr(value, "get_params"):
            return self._call(self.expression(kind, where), [], value.get_params(deep=False), where)
        raise InputError(
            f"`{where}` holds a {kind.__name__}, which cannot be written into the study. Your code may use imports, "
            f"classes, functions, and plain constants of up to {MOST_VALUES} values."
        )


def as_a_file(value: Any, key: str) -> tuple[str, str]:
    """A name, and the text of a file that defines it. `key` is the study's key that has the value."""
    is_an_estimator = hasattr(value, "get_params") and not inspect.isclass(value)
    named = type(value) if is_an_estimator else getattr(value, "func", value)
    if not hasattr(named, "__name__"):
        raise InputError(f"{key}: give a class or a function, and not a {type(value).__name__} that is already made.")
    file = _File(named.__module__)
    if is_an_estimator:
        name = f"make_{named.__name__}"
        expression = file.expression(value, key)
        file.statements.append(f"def {name}():\n    return {expression}")
    else:
        name = file.bind(named.__name__ if named is value and named.__name__.isidentifier() else key, value)
    return name, "\n\n".join(file.statements) + "\n"
