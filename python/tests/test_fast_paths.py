"""The pgTAP test that holds the fast paths to the general ones fails when one of them goes wrong."""

import re

import pytest

import harness
from harness import CLOCK, ROOT, SUPERUSER, Database
from installations import run, value

TESTS = ROOT / "tests_pgtap"
AGREEMENT = TESTS / "tasks" / "one_call_does_what_a_batch_does.sql"

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(harness.IN_MATRIX, reason="the matrix's PostgreSQL builds have no pgTAP extension"),
]

# Each is a function, a piece of its text, what replaces that, and the start of a check that must then fail.
FAULTS = {
    "a task loses its site": ("_insert_one", "for_org, for_site,", "for_org, null,", "the paths agree"),
    "a lease is a second short": (
        "_lease_due",
        "run_at = now + length",
        "run_at = now + length - interval '1 s'",
        "the paths agree",
    ),
    "a claim forgets the saved steps": (
        "_lease_due",
        "t.checkpoints = 0",
        "t.checkpoints >= 0",
        "the paths agree, with a saved step",
    ),
    "a success loses its result": ("_complete_one", "result = given", "result = null", "the paths agree"),
    "a success is not counted for a retry budget": (
        "_counter_of_successes",
        "q.has_retry_budgets or ",
        "",
        "the paths agree, with a retry budget",
    ),
    "a failure loses its code": ("_record_one", "e.code,", "null,", "the paths agree"),
    "a repeated step escapes its breaker": (
        "_fail_one",
        "mend._gated_step(q, r.step)",
        "r.step",
        "the paths agree, with a breaker on a step",
    ),
    # These give the right result, but leave the work to the general path.
    "claims are never fast": ("_lease_due", "limit wanted", "limit 0", "the path of claim"),
    "successes are never fast": (
        "_closes_plainly",
        "t.on_recovery) = 0",
        "t.on_recovery) < 0",
        "the path of complete",
    ),
}


def failed_checks(db: Database) -> list[str]:
    db.execute("create extension pgtap", SUPERUSER)
    for helper in CLOCK, TESTS / "helpers.sql":
        db.execute(helper.read_text(encoding="utf-8"), SUPERUSER)
    printed = run(
        db.cluster.bindir / "psql", "-XqAt", "-v", "ON_ERROR_STOP=1", "-f", AGREEMENT, db.superuser_dsn
    )
    assert re.search(r"(?m)^1\.\.\d+$", printed), printed
    return re.findall(r"(?m)^not ok \d+ - (.*)", printed)


def test_it_passes_with_no_fault(db: Database) -> None:
    assert failed_checks(db) == []


@pytest.mark.parametrize(("function", "text", "replacement", "check"), FAULTS.values(), ids=FAULTS)
def test_it_fails_on_a_fault(db: Database, function: str, text: str, replacement: str, check: str) -> None:
    definition = value(db, f"select pg_get_functiondef('mend.{function}'::regproc)")
    assert definition.count(text) == 1, f"mend.{function} has changed, so this fault must change with it"
    db.execute(definition.replace(text, replacement))
    assert [name for name in failed_checks(db) if name.startswith(check)]
