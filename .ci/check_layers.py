"""Fails on a call that goes up or across the floors, and on a write to another folder's table.

It reads both lists from docs/architecture.md, so the two cannot disagree.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# Hints name functions, and so do comments.
NOT_CODE = re.compile(r"--[^\n]*|\b[eE]'(?:[^'\\]|\\.|'')*'|'(?:[^']|'')*'|\$re\$.*?\$re\$", re.DOTALL)
WRITE = re.compile(r"\b(?:insert\s+into|update|delete\s+from)\s+mend\.(\w+)")
NAME = re.compile(r"`(\w+)`")


def rows(page: str, heading: str) -> list[list[str]]:
    """The cells of the first table under a heading."""
    table = re.search(rf"(?ms)^## {heading}$.*?^\|[-|]+\|\n(.*?)\n\n", page)
    if not table:
        sys.exit(f"docs/architecture.md has no table under {heading}")
    return [line.strip("|").split("|") for line in table[1].splitlines()]


def faults(root: Path) -> Iterator[str]:
    page = (root / "docs" / "architecture.md").read_text(encoding="utf-8")
    # A row's folders stand side by side, except that `a` over `b` may call `b`.
    layers = [NAME.findall(part) for cells in rows(page, "Floors") for part in cells[1].split(" over ")]
    height = {folder: -place for place, folders in enumerate(layers) for folder in folders}
    writers = {
        table: NAME.findall(cells[0])
        for cells in rows(page, "Who writes each table")
        for table in NAME.findall(cells[1])
    }
    files = {path.stem: path for path in (root / "functions").rglob("*.sql")}
    folder_of = {name: path.relative_to(root / "functions").parts[0] for name, path in files.items()}

    for name, path in sorted(files.items()):
        folder, where = folder_of[name], path.relative_to(root)
        if folder not in height:
            yield f"{where}: {folder} is on no floor"
            continue
        code = NOT_CODE.sub("", path.read_text(encoding="utf-8"))
        for table in sorted(set(WRITE.findall(code))):
            if folder not in writers.get(table, []):
                yield f"{where}: writes {table}, which is not {folder}'s to write"
        # A type may share its name with a function, but is never called.
        used = {
            a or b
            for a, b in re.findall(r"mend\.(\w+)\s*\(|(?:from|join)\s+mend\.(\w+)", WRITE.sub("", code))
        }
        for callee in sorted(used & files.keys()):
            other = folder_of[callee]
            if other != folder and height.get(other, 0) >= height[folder]:
                yield f"{where}: calls {other}/{callee}, which is not below it"


def main(root: Path = ROOT) -> int:
    found = list(faults(root))
    print(*found, f"{len(found)} calls or writes are out of place", sep="\n")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
