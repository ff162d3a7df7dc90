"""The installer fits a hosted editor and refuses its text if altered. A changed function is repaired."""

import re
import textwrap
from functools import cache

import psycopg
import pytest

from installations import extension_server, new_database, rows, schema, value
from pg_mend._schema import script

installer = cache(lambda packed: script(packed=packed))
CHECK = "select ok, detail from mend.health() where name = 'functions'"

# What a tool or a person does to the file, and the cause that the refusal must name.
ALTERATIONS = {
    "knex.raw": (lambda text: text.replace("?", "$1"), "question marks"),
    "stripped comments": (lambda text: re.sub(r"--.*", "", text), "comment"),
    "a string literal": (lambda text: text.replace("\\\\", "\\"), "backslashes"),
    "one word": (lambda text: text.replace("max_attempts", "max_attemptz", 1), "edited"),
    "a lost line": (lambda text: re.sub(r"(?s)(.{400000}.*?\n).*?\n", r"\1", text, count=1), "in part"),
}


def test_the_file_fits_in_a_hosted_editor_with_room_to_grow():
    assert len(installer(True).encode()) < 850_000


def test_the_file_has_no_placeholder_of_flyway_or_liquibase():
    assert "${" not in installer(True)


@pytest.mark.parametrize("packed", [True, False], ids=["packed", "unpacked"])
def test_an_altered_file_is_refused_with_the_likely_cause(empty_db, packed):
    for name, (alter, cause) in ALTERATIONS.items():
        with pytest.raises(psycopg.errors.DataCorrupted) as refusal:
            empty_db.execute(alter(installer(packed)))
        assert cause in refusal.value.diag.message_detail, name
    assert value(empty_db, "select to_regnamespace('mend')") is None


def test_line_ends_and_indentation_do_not_matter(empty_db, db):
    empty_db.execute(textwrap.indent(installer(True), "\t").replace("\n", " \r\n"))
    assert value(empty_db, "select mend._digest()") == value(db, "select mend._digest()")
    assert value(empty_db, "select mend._released_checksums()") == value(
        db, "select mend._released_checksums()"
    )
    db.execute(installer(False).replace("\n", "\r\n"))


def test_an_error_of_the_installer_does_not_quote_it(empty_db):
    empty_db.execute("create schema mend; create table mend.socks ()")
    with pytest.raises(psycopg.Error, match="socks") as refusal:
        empty_db.execute(installer(True))
    assert len(str(refusal.value)) < 500


DAMAGE = {
    "alert_severity": """create or replace function mend.alert_severity(kind text) returns text
        language sql immutable as $$ select 'info' $$""",
    "heartbeat": "alter function mend.heartbeat reset search_path",
    "release": "alter function mend.release security invoker",
}


@pytest.mark.parametrize("form", ["plain", "extension"])
def test_health_names_a_changed_function_and_installing_again_repairs_it(form):
    with extension_server() as server:
        db = new_database(server, form)
        whole = schema(db)
        db.execute("select mend.create_queue('mail'), mend.enqueue('mail')")
        db.freeze_clock()
        assert rows(db, CHECK)[0][0]

        db.execute(";".join(DAMAGE.values()))
        [(ok, detail)] = rows(db, CHECK)
        assert (ok, re.findall(r"mend\.(\w+)", detail)) == (False, [*DAMAGE])

        db.execute(installer(True))
        db.execute("drop schema test cascade")
        assert (rows(db, CHECK)[0][0], schema(db)) == (True, whole)
        assert value(db, "select count(*) from mend.claim('mail')") == 1


@pytest.mark.parametrize("name", ["cancel", "_changed_functions", "now"])
def test_a_dropped_function_comes_back(db, name):
    db.execute(f"drop function mend.{name} cascade")
    db.execute(installer(False))
    assert value(db, f"select to_regproc('mend.{name}') is not null")


def test_a_dropped_view_comes_back(db):
    db.execute("drop view mend.audit")
    db.execute(installer(False))
    assert value(db, "select to_regclass('mend.audit') is not null")
