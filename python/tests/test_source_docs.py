"""What explains the source is current: sql/schema.sql, functions/README.md and the guide for contributors."""

import re

import pytest

import schema_file
import source_map
from sql_source import ROOT

GUIDE = ROOT / "docs" / "CONTRIBUTING.md"
NAMES = """
    select relname from pg_class where relnamespace = 'mend'::regnamespace
    union select proname from pg_proc where pronamespace = 'mend'::regnamespace
"""


def test_the_schema_file_is_current(conn):
    assert schema_file.PATH.read_text(encoding="utf-8") == schema_file.text(conn), "run: make docs"


@pytest.mark.parametrize(
    "change",
    [
        "alter table mend._task alter attempt set default 1",
        "alter table mend._wait alter until set not null",
        "alter table mend._signal add check (name <> '')",
        "alter index mend._task_due set (fillfactor = 50)",
        "alter type mend._scope alter attribute site type varchar",
        "comment on column mend._task.org is 'Something else.'",
    ],
)
def test_a_change_of_the_schema_changes_the_file(conn, change):
    before = schema_file.text(conn)
    conn.execute(change)
    assert schema_file.text(conn) != before


def test_whatever_lacks_an_explanation_is_named(conn):
    assert schema_file.unexplained(conn) == [], "explain each in sql/comments.sql"
    conn.execute("""
        alter table mend._task add novelty text;
        create index _task_novelty on mend._task (novelty);
        create table mend._paint (shade text);
        create sequence mend._pot;
        create type mend._tint as (hue integer)
    """)
    missing = "_paint, _paint.shade, _pot, _task.novelty, _task_novelty, _tint, _tint.hue"
    with pytest.raises(AssertionError, match=f"explain {missing} in"):
        schema_file.text(conn)


def test_the_map_is_current():
    assert source_map.PATH.read_text(encoding="utf-8") == source_map.text(), "run: make docs"


def test_the_map_puts_callers_first_and_quotes_only_headers(tmp_path):
    for file, top, name, body in [
        ("1_low/base.sql", "-- About the routine.\n", "_base", "1"),
        ("2_high/a.sql", "-- Calls mend._base\n-- for b. And more.\n\n", "_inner", "mend._base()"),
        ("2_high/b.sql", "-- The way in.\n\n", "outer", "mend._inner()"),
    ]:
        path = tmp_path / "functions" / file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{top}create or replace function mend.{name}() as $$ select {body} $$;\n")

    assert re.findall(r"(?m)^\| \[.*", source_map.text(tmp_path)) == [
        "| [b.sql](2_high/b.sql) | The way in. | `outer` |",
        "| [a.sql](2_high/a.sql) | Calls mend._base for b. |  |",
        "| [base.sql](1_low/base.sql) |  |  |",
    ]


@pytest.mark.parametrize("path", [GUIDE, schema_file.PATH], ids=lambda path: path.name)
def test_the_private_names_and_files_that_are_mentioned_exist(conn, path):
    text = path.read_text(encoding="utf-8")
    names = set(re.findall(r"(?<![\w*>])_[a-z]\w+\b(?!\.py)", text))
    files = set(re.findall(r"\b\d_[a-z]+/[\w/]+\.sql", text))
    assert names and files
    assert [file for file in re.findall(r"\bpython/[\w/]+\.py", text) if not (ROOT / file).exists()] == []
    assert names - {name for (name,) in conn.execute(NAMES)} == set()
    assert {file for file in files if not (ROOT / "functions" / file).exists()} == set()


def test_the_guide_lists_every_session_setting():
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "functions").rglob("*.sql"))
    used = re.findall(r"(?:set_config|current_setting)\(\s*'(mend\.\w+)'|'(mend\.\w+_)' \|\|", source)
    section = GUIDE.read_text(encoding="utf-8").split("## Session settings")[1].split("\n## ")[0]
    assert set(re.findall(r"(?m)^\| `(mend\.\w+)", section)) == {name or prefix for name, prefix in used}
