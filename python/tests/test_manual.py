"""The manual's SQL runs, and gives the output that it shows.

A page's ```sql blocks go through one psql session in order. An ```output block shows the end of what the
block before it printed, and <!-- clock: 2 min --> moves the clock. The examples in other languages are
files, which the test_example_* tests run.
"""

import re
import subprocess

import pytest

import manual
from harness import ROOT

PART = re.compile(r"^```(sql|output)\n(.*?)^```$|<!-- (clock): (.*?) -->", re.DOTALL | re.MULTILINE)
BREAK = "--- next block ---"
# test_hosted.py runs the page that needs pg_cron and pg_net.
PAGES_WITH_SQL = [
    page
    for page in manual.pages()
    if "```sql" in page.read_text(encoding="utf-8") and page.name != "hosted.md"
]

# What a page takes for granted, made by a superuser.
GIVEN = {"README.md": "create table jobs (id bigint primary key, status text, error text)"}
LINKING_PAGES = [*manual.pages(), ROOT / "CHANGELOG.md", ROOT / "python" / "bench" / "README.md"]


def lines(text):
    return [line.rstrip() for line in text.splitlines() if line.strip()]


@pytest.mark.parametrize("page", PAGES_WITH_SQL, ids=lambda page: page.name)
def test_a_pages_sql_runs_and_prints_what_it_shows(db, advance, page):
    script, expected = [GIVEN.get(page.name, "") + ";"], {}
    for kind, body, clock, span in PART.findall(page.read_text(encoding="utf-8")):
        if kind == "output":
            expected[len(script) - 1] = lines(body)
        else:
            script.append(f"select test.advance('{span}');" if clock else body)

    psql = subprocess.run(
        [db.cluster.bindir / "psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-P", "footer=off", db.superuser_dsn],
        input=f"\n\\echo {BREAK}\n".join(script),
        capture_output=True,
        text=True,
    )
    assert psql.returncode == 0, psql.stderr
    printed = psql.stdout.split(BREAK)
    assert {block: lines(printed[block])[-len(shown) :] for block, shown in expected.items()} == expected


def test_the_reference_is_current(conn):
    assert manual.REFERENCE.read_text(encoding="utf-8") == manual.reference(conn), "run: make docs"


@pytest.mark.parametrize("page", LINKING_PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_quoted_examples_are_current_and_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    assert text == manual.with_examples(text), "run: make docs"
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / (target or page.name)
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]
