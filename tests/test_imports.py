"""The rules on who may import whom, which docs/architecture.md states."""

import ast
import importlib.util
import tomllib

import pytest
from support import ROOT

# A part may import the parts before it, and the modules that lie loose in its package, but no part after it.
FLOW = {
    "": ["datasets", "models", "tuning"],
    "datasets": ["files", "parsing", "outcomes", "cohort", "checks", "preprocessing"],
    "models": ["tasks", "packed", "families"],
    "tuning": ["storage", "study", "search", "cluster", "evaluation", "reporting", "cli"],
}
ONLY_IN = {"ray": "tuning.cluster", "torch": ("models", "tuning.cluster"), "typer": "tuning.cli"}
MODULES = sorted(path for package in FLOW[""] for path in (ROOT / package).rglob("*.py"))


def name_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts)


def imports_of(path):
    """Every imported name in full, wherever in the file it is imported. Ours lose their `caretune.`."""
    package = "caretune." + name_of(path).rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}".removeprefix("caretune.") for alias in node.names)


def broken_rules(importer, imported):
    for package, parts in FLOW.items():
        prefix = f"{package}." if package else ""
        ours, theirs = (name.removeprefix(prefix).split(".")[0] for name in (importer, imported))
        within = importer.startswith(prefix) and imported.startswith(prefix) and {ours, theirs} <= set(parts)
        if within and parts.index(theirs) > parts.index(ours):
            yield "against the flow"
    library, *inner = imported.split(".")
    if library in ONLY_IN and not importer.startswith(ONLY_IN[library]):
        yield f"{library} outside its folder"
    if library == "ray" and any(part.startswith("_") for part in inner) and importer != "tuning.cluster.private_api":
        yield "Ray's private API outside its file"


def test_every_import_keeps_the_rules():
    assert len(MODULES) > 100
    broken = [
        (name_of(path), imported, rule)
        for path in MODULES
        for imported in imports_of(path)
        for rule in broken_rules(name_of(path), imported)
    ]
    assert not broken


@pytest.mark.parametrize(
    ("importer", "imported"),
    [
        ("datasets.checks.leaks", "models.problem.Shape"),
        ("tuning.search.loop", "tuning.cluster.session.Session"),
        ("tuning.search.loop", "ray"),
        ("datasets.dataset", "torch.nn"),
        ("tuning.cluster.session", "ray._private.node"),
    ],
)
def test_the_rules_can_be_broken(importer, imported):
    assert list(broken_rules(importer, imported))


def test_every_folder_is_installed():
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert set(packages) == {"caretune." + name_of(path).rpartition(".")[0] for path in MODULES}
