"""Imports within the package go only downward."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

import pg_mend

PACKAGE = Path(pg_mend.__file__).parent
# From the bottom. A module may import from its own layer and from those before it.
LAYERS = [
    {"errors", "report", "rows", "_cluster", "_schema", "_tracebacks"},
    {"client"},
    {"worker", "web"},
    {"__init__", "testing"},
    {"cli"},
]
LAYER = {part: number for number, parts in enumerate(LAYERS) for part in parts}


def upward_imports(path, source):
    """The parts above its own that the module at `path` imports, also inside a function."""
    package, names = ".".join(["pg_mend", *path.parent.parts]), []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    parts = {f"{name}.".split(".")[1] for name in names if name.split(".")[0] == "pg_mend"}
    parts = {part if part in LAYER else "__init__" for part in parts}
    return {part for part in parts if LAYER[part] > LAYER[path.parts[0].removesuffix(".py")]}


def test_no_module_imports_from_a_higher_layer():
    sources = {path.relative_to(PACKAGE): path.read_text("utf-8") for path in PACKAGE.rglob("*.py")}
    assert {path.parts[0].removesuffix(".py") for path in sources} == set(LAYER)
    assert {path: found for path, text in sources.items() if (found := upward_imports(path, text))} == {}


@pytest.mark.parametrize(
    ("path", "source", "found"),
    [
        ("client/_new.py", "from ..worker._task import Task", "worker"),
        ("worker/_new.py", "def later():\n    from .. import cli", "cli"),
        ("worker/_new.py", "from pg_mend import Client", "__init__"),
        ("rows.py", "import pg_mend.client", "client"),
    ],
)
def test_an_upward_import_is_found(path, source, found):
    assert upward_imports(Path(path), source) == {found}
