"""public_surface.txt lists what is public today, so that any change to that is a diff to accept."""

from difflib import unified_diff

import pytest

import pg_mend
import surface
from harness import Database
from installations import value


def changes(before: str, after: str) -> list[str]:
    return list(unified_diff(before.splitlines(), after.splitlines(), lineterm=""))[2:]


def test_the_listing_is_current(db: Database) -> None:
    found = changes(surface.LISTING.read_text(encoding="utf-8"), surface.listing(db))
    assert not found, "\n".join(["If users' programs can bear this change, run: make docs", *found])


def test_a_break_changes_the_listing(db: Database, monkeypatch: pytest.MonkeyPatch) -> None:
    before = surface.as_text([*surface.sql(db), *surface.python()])
    claim = value(db, "select pg_get_functiondef('mend.claim'::regproc)")
    db.execute(claim.replace("max_tasks integer DEFAULT 1", "max_tasks integer DEFAULT 2"))
    db.execute("alter function mend.channel rename to topic; alter view mend.grants rename principal to who")
    monkeypatch.setattr(pg_mend.Worker, "stop", lambda self, *, now: None)

    found = changes(before, surface.as_text([*surface.sql(db), *surface.python()]))
    assert {
        "+    max_tasks integer = 2",
        "-function mend.channel",
        "-    principal text",
        "+    stop(self, *, now)",
    } <= set(found)
