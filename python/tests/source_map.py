"""The text of functions/README.md, from the source, for `make docs` to write and the tests to compare."""

import re
from pathlib import Path

from sql_source import ROOT, calls_between_files, definitions

INTRODUCTION = """\
# A map of the source

`make docs` writes this page from the first sentence of each file's header. Folders run from the top layer
down, and within a folder a file comes before those that it calls, unless they call it too. The
[guide for contributors](../docs/CONTRIBUTING.md) explains the layers, and
[sql/schema.sql](../sql/schema.sql) shows the tables."""
# A comment at the top of a file is its header only if an empty line sets it apart from the first routine.
HEADER = re.compile(r"(?:--.*\n)+(?=\n)")
PATH = ROOT / "functions" / "README.md"


def text(root: Path = ROOT) -> str:
    found = definitions(root)
    calls = calls_between_files(found)
    parts = [INTRODUCTION]
    for folder in sorted({file.parent for file in calls}, key=lambda path: (-int(path.parts[0][0]), path)):
        rows = ["| File | What it is for | Public names |", "|---|---|---|"]
        # A file reaches more files than any that it calls, unless the two call each other.
        files = [file for file in calls if file.parent == folder]
        for file in sorted(files, key=lambda file: (-len(_reached(file, calls)), file)):
            purpose = _first_sentence((root / "functions" / file).read_text(encoding="utf-8"))
            names = ", ".join(f"`{each.name}`" for each in found if each.file == file and each.is_public)
            rows.append(f"| [{file.name}]({file.as_posix()}) | {purpose} | {names} |")
        parts += [f"## {folder.as_posix()}", "\n".join(rows)]
    return "\n\n".join(parts) + "\n"


def _reached(start: Path, calls: dict[Path, dict[Path, str]]) -> set[Path]:
    """A file, and all that it calls directly or through others."""
    reached, ahead = set(), {start}
    while ahead:
        reached |= ahead
        ahead = {callee for file in ahead for callee in calls[file]} - reached
    return reached


def _first_sentence(source: str) -> str:
    header = HEADER.match(source)
    words = " ".join(re.sub(r"(?m)^--", "", header[0]).split()) if header else ""
    return re.split(r"(?<=\.) ", words)[0].replace("|", r"\|")
