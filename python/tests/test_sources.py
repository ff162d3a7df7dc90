"""What the SQL files must not contain, read with PostgreSQL's own lexer."""

import re
from collections.abc import Iterator

import pytest
from pglast.parser import scan

from harness import ROOT, installer
from sql_source import definitions

SOURCES = [*sorted(ROOT.glob("functions/**/*.sql")), *sorted(ROOT.glob("sql/**/*.*sql"))]


def tokens(source: str) -> Iterator[str]:
    """Those of bodies too. Other dollar quotes hold data."""
    for token in scan(source):
        text = source[token.start : token.end + 1]
        if body := re.fullmatch(r"(\$(?:sql)?\$)(.*)\1", text, re.DOTALL):
            yield from tokens(body[2])
        else:
            yield text


def plain_literals_with_a_backslash(source: str) -> list[str]:
    return [token for token in tokens(source) if token.startswith("'") and "\\" in token]


def lacks_declaration(source: str) -> bool:
    words = [token.lower() for token in tokens(source)]
    is_declared = re.search(r"(?m)^-- Not for gateways: .+\.$", source)
    return "execute" in words and "definer" not in words and not is_declared


def unqualified_writes(source: str) -> list[str]:
    """Each UPDATE and DELETE that has no WHERE of its own, also in dynamic SQL."""
    found = []
    delete = r"delete\s+from\s+(?:[\w.]+|%\S+)(?=[\s;)])"
    update = r"update\s+(?:only\s+)?\S+(?:\s+(?:as\s+)?\w+)?\s+set\b"
    start = rf"\b(?:{delete}|{update})"
    for write in re.finditer(rf"(?i)(?<!do )(?=({start}[^;]*))", re.sub(r"--.*|\\n", " ", source)):
        depth = 0
        for word in re.findall(r"[()]|\bwhere\b", write[1].lower()):
            depth += (word == "(") - (word == ")")
            if depth < 0 or (depth, word) == (0, "where"):
                break
        else:
            word = None
        if word != "where":
            found.append(write[1])
    return found


def test_every_write_has_the_where_that_safeupdate_demands() -> None:
    assert unqualified_writes(installer()) == []


def test_only_a_writes_own_where_counts() -> None:
    source = """update a set b = (select 1 where c); with d as (delete from e) select where f;
        update g as h set i = (1) where j; insert into k values (1) on conflict (l) do update set m = 1;"""
    assert [write[:13] for write in unqualified_writes(source)] == ["update a set ", "delete from e"]


def test_nobody_is_told_to_install_pg_mend_by_its_name() -> None:
    """It is not on PyPI, where that name could be a stranger's."""
    by_name = re.compile(
        r"(?i)(?:pipx? install|uv add|uv tool install|uvx)(?: -\S+)* ['\"]?pg[-_]mend(?!\S* @)"
    )
    told = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("python/pg_mend/**/*.py"), *SOURCES]
    assert [path.name for path in told if by_name.search(path.read_text(encoding="utf-8"))] == []
    assert by_name.search("pip install 'pg_mend[notify]'")


def test_no_literal_depends_on_standard_conforming_strings() -> None:
    found = {str(path): plain_literals_with_a_backslash(path.read_text(encoding="utf-8")) for path in SOURCES}
    assert {name: literals for name, literals in found.items() if literals} == {}, "write these as e'...'"


def test_only_plain_literals_depend_on_it() -> None:
    source = r"do $$ begin perform e'\\a', $re$'\b'$re$, '\c'; /* '\d' */ end $$"
    assert plain_literals_with_a_backslash(source) == [r"'\c'"]


def test_a_function_that_runs_dynamic_sql_as_its_caller_is_declared_not_for_gateways() -> None:
    assert [found.name for found in definitions() if lacks_declaration(found.text)] == []


@pytest.mark.parametrize(
    ("above", "options", "statement", "lacks"),
    [
        ("", "", "execute t;", True),
        ("", "", "return query EXECUTE t;", True),
        ("-- Not for gateways: it runs what it is given.\n", "", "execute t;", False),
        ("", "security definer", "execute t;", False),
        ("", "", "perform 'execute'; -- execute\n", False),
    ],
)
def test_only_real_dynamic_sql_needs_the_declaration(
    above: str, options: str, statement: str, lacks: bool
) -> None:
    assert (
        lacks_declaration(f"{above}create function f(t text) {options} as $$ begin {statement} end $$")
        is lacks
    )
