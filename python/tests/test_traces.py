"""Real errors of nine languages, as traces/record.py recorded them."""

import json
from collections import defaultdict
from pathlib import Path

RECORDED = Path(__file__).with_name("traces") / "recorded.jsonl"
TRACES = [json.loads(line) for line in RECORDED.read_text(encoding="utf-8").splitlines()]
# Classes that share a row of the table in docs/concepts.md are handled alike.
HANDLING = {"timeout": "transient", "quota": "auth"}


def read(db, function):
    with db.connect() as conn:
        return [(t, conn.execute(f"select mend.{function}(%s)", [t["text"]]).fetchone()[0]) for t in TRACES]


def test_each_trace_gets_the_handling_of_its_fault(db):
    wrong = [
        (trace["language"], trace["case"], found)
        for trace, found in read(db, "classify")
        if HANDLING.get(found, found) != HANDLING.get(trace["label"], trace["label"])
    ]
    assert wrong == []


def test_one_cause_is_one_fingerprint(db):
    fingerprints, causes = defaultdict(set), defaultdict(set)
    for trace, found in read(db, "fingerprint"):
        fingerprints[trace["cause"]].add(found)
        causes[found].add(trace["cause"])
    assert [cause for cause, found in fingerprints.items() if len(found) > 1] == []
    assert [merged for merged in causes.values() if len(merged) > 1] == []


def test_the_headline_names_the_error_that_matters(db):
    unnamed = [
        (trace["root_type"], headline)
        for trace, headline in read(db, "_headline")
        if "\n" in headline or (trace["root_type"] or "").split(".")[-1] not in headline
    ]
    # .NET puts a client's timeout in the middle of the chain, above the socket error that it led to. And
    # urllib3's cause is only the context of what requests raises, which repeats it in its own words.
    assert {root_type for root_type, _ in unnamed} == {"System.TimeoutException", "ConnectionRefusedError"}
