"""What a program can see of the package and the command, as facts for surface.py to compare.

Two packages of one name cannot share a process, so `facts` runs this file in one of its own.
"""

import ast
import inspect
import json
import pickle
import pkgutil
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from importlib import import_module

from typer.main import get_command
from typer.testing import CliRunner

import pg_mend
from pg_mend import Client
from pg_mend.cli import app
from surface import Facts, Required

Found = Iterator[tuple[str, object]]


def facts(environment: dict[str, str], *verbs_not_to_run: str) -> Facts:
    """Of the package that `environment` imports. It must name a filled database, which this changes."""
    return pickle.loads(
        subprocess.check_output([sys.executable, __file__, *verbs_not_to_run], env=environment)
    )


def _names() -> Found:
    for name in pg_mend.__all__:
        yield from _describe(f"pg_mend.{name}", getattr(pg_mend, name))
    for module in pkgutil.iter_modules(pg_mend.__path__, "pg_mend."):
        # The functions of cli are its verbs, which `_flags` describes as they are used.
        if "._" in module.name or module.name == "pg_mend.cli":
            continue
        for name, member in vars(import_module(module.name)).items():
            is_defined = inspect.isclass(member) or inspect.isfunction(member)
            if is_defined and member.__module__ == module.name and not name.startswith("_"):
                yield from _describe(f"{module.name}.{name}", member)


def _describe(path: str, thing: object) -> Found:
    yield path, "exists"
    if inspect.isfunction(thing):
        yield from _signature(path, thing)
    elif inspect.isclass(thing):
        # What `except` and isinstance go by.
        for base in thing.__mro__[1:]:
            if not base.__name__.startswith("_"):
                yield f"{path}: is a {base.__name__}", True
        for name in _members(thing):
            if not name.startswith("_") or name.endswith("__"):
                yield from _describe(f"{path}.{name}", getattr(thing, name, None))


@cache
def _members(kind: type) -> set[str]:
    """Methods, fields, and the attributes that any method sets."""
    names = set()
    for base in kind.__mro__:
        if base.__module__.startswith("pg_mend"):
            names |= {name for name, member in vars(base).items() if inspect.isfunction(member)}
            names |= {name for name in vars(base) if not name.startswith("_")}
            names |= set(inspect.get_annotations(base))
            for node in ast.walk(ast.parse(inspect.getsource(base))):
                if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self":
                    names.add(node.attr)
    return names


def _signature(path: str, function: object) -> Found:
    yield f"{path}: is async", inspect.iscoroutinefunction(function)
    required = []
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{path}: takes any {parameter.kind.description} argument", True
            continue
        # Nobody can have written the name of a positional-only parameter.
        name = f"#{place}" if parameter.kind == parameter.POSITIONAL_ONLY else parameter.name
        if parameter.kind != parameter.KEYWORD_ONLY:
            yield f"{path}: argument {place}", name
        yield f"{path}: takes {name}", True
        if parameter.default is parameter.empty:
            required.append(name)
        else:
            yield f"{path}: default of {name}", repr(parameter.default)
    yield f"{path}: required", Required(required)


def _flags() -> Found:
    for verb, command in get_command(app).commands.items():
        arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
        required = []
        for parameter in command.params:
            is_argument = parameter in arguments
            place = [f"argument {arguments.index(parameter) + 1}"] if is_argument else []
            for spelling in place or parameter.opts + parameter.secondary_opts:
                path = f"pg-mend {verb} {spelling}"
                yield (
                    path,
                    "a switch" if getattr(parameter, "is_flag", False) else f"{parameter.nargs} values",
                )
                if parameter.required:
                    required.append(spelling)
                else:
                    yield f"{path}: default", parameter.default
                if parameter.envvar:
                    yield f"{path}: variable", parameter.envvar
        yield f"pg-mend {verb}: required", Required(required)


def _json_keys(verbs_not_to_run: list[str]) -> Found:
    with Client() as client:
        [dead] = client.view("dead_letters", key="open")
        [redrive] = client.view("redrives", queue="receipts")
        [other] = client.view("dead_letters", key="acknowledged")
        spare = client.enqueue("reports")
    # Each verb that takes --json runs once with no arguments, or else as here.
    uses = {
        "ack": [[dead["incident_id"]]],
        "cancel": [[spare]],
        "incident": [[dead["incident_id"]]],
        "run-now": [[dead["task_id"]]],
        "explain": [[dead["task_id"]]],
        "resolve": [[dead["task_id"]], [other["task_id"], "--wontfix"]],
        "redrive": [["-q", "exports", "--dry-run"], ["-q", "exports", "--yes"]],
        "cancel-redrive": [[redrive["redrive_id"]]],
        "pause": [["hooks"]],
        "resume": [["hooks"]],
    }
    # In a fixed order, since each changes what the next one finds.
    for verb, command in sorted(get_command(app).commands.items()):
        if verb not in verbs_not_to_run and any("--json" in parameter.opts for parameter in command.params):
            for arguments in uses.get(verb, [[]]):
                done = CliRunner().invoke(app, [verb, *map(str, arguments), "--json"], catch_exceptions=False)
                assert done.stdout, f"add arguments for {verb} to `uses`: {done.output}"
                yield from _keys(f"pg-mend {verb} --json: ", json.loads(done.stdout))


def _keys(path: str, printed: object) -> Found:
    """Each path into the JSON, and each type but null that is found there."""
    yield path, True
    if printed is not None:
        yield f"{path} as {type(printed).__name__}", True
    if isinstance(printed, list):
        for element in printed:
            yield from _keys(f"{path}[]", element)
    elif isinstance(printed, dict):
        for key, element in printed.items():
            yield from _keys(f"{path}.{key}", element)


if __name__ == "__main__":
    sys.stdout.buffer.write(pickle.dumps(dict([*_names(), *_flags(), *_json_keys(sys.argv[1:])])))
