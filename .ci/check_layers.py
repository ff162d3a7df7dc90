"""Fails unless calls go only downward, and only the store changes the state of a task.

A folder of functions/ may call the folders that have a lower number. Within a folder, files may not call each
other in a circle.
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from sql_source import ROOT, Definition, calls_between_files, definitions

# The end of one task can end another, such as the parent of an undo. So these files count as one.
RECURSIVE = [Path("5_engine", name) for name in ("fail.sql", "close.sql", "compensation.sql", "doubts.sql")]
STORE = "4_store"
CHANGES_STATE = re.compile(
    r"\b(?:insert\s+into|delete\s+from)\s+mend\._task\b"
    r"|\bupdate\s+mend\._task\b(?:(?!\bwhere\b)[^;])*?(?:\bset|,)\s+state\s*="
)


def call_faults(found: list[Definition]) -> Iterator[str]:
    graph: dict[Path, set[Path]] = {}
    for file, callees in calls_between_files(found).items():
        folder = file.parts[0]
        if not re.match(r"\d_", folder):
            yield f"{file}: the name of {folder} does not start with the number of its layer"
            continue
        for other, name in callees.items():
            if other.parts[0] != folder and other.parts[0][0] >= folder[0]:
                yield f"{file}: calls {name} of {other}, which is not below it"
            elif not {file, other} <= set(RECURSIVE):
                caller, callee = (RECURSIVE[0] if path in RECURSIVE else path for path in (file, other))
                graph.setdefault(caller, set()).add(callee)
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield "these call each other in a circle: " + " -> ".join(map(str, reversed(error.args[1])))


def write_faults(found: list[Definition]) -> Iterator[str]:
    for definition in found:
        if definition.file.parts[0] != STORE and CHANGES_STATE.search(definition.code):
            yield f"{definition.file}: {definition.name} changes the state of a task, outside {STORE}"


def main(root: Path = ROOT) -> int:
    found = definitions(root)
    faults = [*call_faults(found), *write_faults(found)]
    print(*faults, f"{len(faults)} calls or writes are out of place", sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
