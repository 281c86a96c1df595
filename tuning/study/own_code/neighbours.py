"""Gathers a user's file, and the other files of theirs that it imports. Installed packages are left where they are."""

from __future__ import annotations

import ast
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath


def _is_installed_in(folder: Path) -> bool:
    return folder.name in ("site-packages", "dist-packages") or any(folder.glob("*.dist-info"))


def _place_on_the_path(package: str) -> Path | None:
    """The folder from which Python would import it."""
    with suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(package):
            places = [*(spec.submodule_search_locations or []), spec.origin]
            return Path(places[0]).parent if places[0] else None
    return None


def is_installed(module: str) -> bool:
    package = module.partition(".")[0]
    if package in sys.stdlib_module_names or package == __name__.partition(".")[0]:
        return True
    place = _place_on_the_path(package)
    return place is not None and _is_installed_in(place)


def _files_of(parts: list[str]) -> Iterator[str]:
    """Those that importing this dotted name may run."""
    for length in range(1, len(parts) + 1):
        stem = "/".join(parts[:length])
        yield from (f"{stem}/__init__.py", f"{stem}.py")


def _home_of(package: str, folder: Path | None) -> Path | None:
    """As for a script, a neighbour comes before an installed package."""
    if folder and any((folder / path).is_file() for path in _files_of([package])):
        return folder
    if is_installed(package):
        return None
    around = [folder, *folder.parents] if folder else []
    return _place_on_the_path(package) or next((each for each in around if (each / package).is_dir()), None)


def _imports(path: str, text: str) -> Iterator[tuple[list[str], bool]]:
    """The dotted names that the file imports, each with whether it was relative."""
    with suppress(SyntaxError):  # Loading the file will report it.
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import):
                yield from ((alias.name.split("."), False) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = list(PurePosixPath(path).parts[: -node.level]) if node.level else []
                base += node.module.split(".") if node.module else []
                yield from (([*base, alias.name], bool(node.level)) for alias in node.names)


def read_code(path: Path) -> str:
    return importlib.util.decode_source(path.read_bytes())


def with_neighbours(name: str, text: str, folder: Path | None) -> dict[str, str]:
    """By their paths as imports see them, the texts of this file and of all that it needs. It may have no folder."""
    files = {name: text}
    waiting = [(name, folder)]
    while waiting:
        importer, its_home = waiting.pop()
        for parts, is_relative in _imports(importer, files[importer]):
            home = its_home if is_relative else _home_of(parts[0], folder)
            for path in _files_of(parts):
                if home and path not in files and (home / path).is_file():
                    files[path] = read_code(home / path)
                    waiting.append((path, home))
    return files
