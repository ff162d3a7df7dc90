"""The routines and views under functions/, read from the source for the linters and the generated docs."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# A definition starts at the comment directly above its CREATE.
START = re.compile(r"(?m)^(?:--.*\n)*create or replace (function|procedure|view) mend\.(\w+)")
# Hints name functions, and so do comments.
NOT_CODE = re.compile(r"--[^\n]*|\b[eE]'(?:[^'\\]|\\.|'')*'|'(?:[^']|'')*'|\$re\$.*?\$re\$", re.DOTALL)
WRITE = re.compile(r"\b(insert\s+into|update|delete\s+from)\s+mend\.(\w+)")


@dataclass(frozen=True)
class Definition:
    name: str
    kind: str
    file: Path
    """Relative to functions/."""
    text: str

    @property
    def is_public(self) -> bool:
        return not self.name.startswith("_")

    @property
    def code(self) -> str:
        """The text without comments and string literals."""
        return NOT_CODE.sub("", self.text)

    @property
    def names_used(self) -> set[str]:
        """What it calls or selects from. A type may share its name with a function, but is never called."""
        found = re.findall(r"mend\.(\w+)\s*\(|(?:from|join)\s+mend\.(\w+)", WRITE.sub("", self.code))
        return {called or selected for called, selected in found}

    @property
    def tables_written(self) -> set[str]:
        return {table for _, table in WRITE.findall(self.code)}


def definitions(root: Path = ROOT) -> list[Definition]:
    """By file, and within a file from the top."""
    found = []
    for path in sorted((root / "functions").rglob("*.sql")):
        text = path.read_text(encoding="utf-8")
        starts = list(START.finditer(text))
        for start, end in zip(starts, [*(start.start() for start in starts[1:]), len(text)], strict=True):
            file = path.relative_to(root / "functions")
            found.append(Definition(start[2], start[1], file, text[start.start() : end]))
    return found


def calls_between_files(found: list[Definition]) -> dict[Path, dict[Path, str]]:
    """For each file, the other files that it calls, each with one of the names called there."""
    file_of = {definition.name: definition.file for definition in found}
    calls: dict[Path, dict[Path, str]] = {definition.file: {} for definition in found}
    for definition in found:
        for name in sorted(definition.names_used & file_of.keys()):
            if file_of[name] != definition.file:
                calls[definition.file].setdefault(file_of[name], name)
    return calls
