"""What the clients were told, kept outside the database."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple


class Entry(NamedTuple):
    """`ran` and `lay down` precede the work. Every other event follows the server's answer."""

    event: str
    queue: str = ""
    key: str = ""
    token: int = 0
    detail: Any = ""


class Ledger:
    """One file that all processes append to. A write is one system call, so SIGKILL undoes none.

    Until the end only names are kept in memory, since the process that reads is also the one that forks.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self._reader = path.open("rb")
        self._unread = b""
        self.tried: set[str] = set()
        self.completed: set[str] = set()

    def write(self, *entries: Entry) -> None:
        # Each starts a line, so one torn by a kill cannot spoil the next.
        os.write(self._descriptor, "".join(f"\n{json.dumps(entry)}\n" for entry in entries).encode())

    def catch_up(self) -> None:
        *lines, self._unread = (self._unread + self._reader.read()).split(b"\n")
        for entry in _parse(line for line in lines if line.startswith((b'["failed"', b'["completed"'))):
            name = f"{entry.queue} {entry.key}"
            if entry.queue != "undo":
                self.tried.add(name)
            if entry.event == "completed":
                self.completed.add(name)

    def by_event(self) -> dict[str, list[Entry]]:
        entries = defaultdict(list)
        with self._path.open("rb") as lines:
            for entry in _parse(line for line in lines if line != b"\n"):
                entries[entry.event].append(entry)
        return entries


def _parse(lines: Iterator[bytes]) -> Iterator[Entry]:
    for line in lines:
        try:
            yield Entry(*json.loads(line.decode()))
        except json.JSONDecodeError:
            continue
