"""Generated handlers against a payment service's ledger. `make chaos` has the long run."""

import itertools
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from chaos.generated import Ending, complaints, trials
from chaos.handlers import AFTERWARDS, KINDS, MISHAPS, generate
from chaos.payments import Entry
from chaos.reckoning import Accounts, violations

SEEDS = range(10, 26)


def cases_where(condition):
    return filter(condition, map(generate, itertools.count()))


def kinds(case):
    return [block.kind for block in case.blocks]


def test_every_effect_happens_once_or_is_undone_or_is_named_and_most_tasks_succeed(db):
    with trials(db) as play:
        assert complaints({seed: play(generate(seed)) for seed in SEEDS}) == []


def test_the_small_run_has_every_kind_of_block_home_answer_and_mishap():
    cases = [generate(seed) for seed in SEEDS]
    assert {kind for case in cases for kind in kinds(case)} == set(KINDS["queue"])
    assert len({(case.home, case.is_async) for case in cases}) == 3
    answers = {answer for case in cases for listed in case.answers.values() for answer in listed}
    assert answers == {"503", "422", "500", "garbage", "slow"}
    mishaps = {fault.mishap for case in cases for fault in case.faults.values()}
    assert mishaps == {*MISHAPS["queue"], *MISHAPS["sweep"]}
    assert any(case.source(False) != case.source(True) for case in cases)


def test_a_run_in_which_half_of_the_tasks_fail_does_not_pass():
    endings = {1: Ending("succeeded", []), 2: Ending("dead, with an open incident", [])}
    assert complaints(endings) == ["only 1 of 2 succeeded"]


CARD, INVOICE = Entry(0, "fallback0.card", "a", "500"), Entry(1, "fallback0.invoice", "b", "200")
CANCELLED, DEAD = {"state": "cancelled", "finished_by": None}, {"state": "dead", "finished_by": None}


@pytest.mark.parametrize(
    ("ledger", "views", "expected"),
    [
        ([CARD], {}, []),
        ([], {}, ["skipped"]),
        ([replace(CARD, refunds=1)], {}, ["skipped"]),
        ([CARD, replace(CARD, key="c")], {}, ["doubled"]),
        ([CARD, INVOICE], {}, ["both ways"]),
        ([CARD, INVOICE], {"keys_in_doubt": {"a"}}, []),
        ([CARD], {"overlaps": [CARD.effect]}, ["restarted"]),
        ([CARD], {"mistaken": {INVOICE.effect}}, ["mistaken"]),
        ([CARD], CANCELLED, ["forgotten"]),
        ([replace(CARD, refunds=1)], CANCELLED, []),
        ([replace(CARD, refunds=2)], CANCELLED, ["refunded again"]),
        ([], DEAD, ["unfinished"]),
        ([CARD], DEAD | {"has_incident": True}, ["forgotten"]),
        ([CARD], DEAD | {"has_incident": True, "ids_in_incidents": {0}}, []),
    ],
)
def test_the_verdict_on_a_fallback(ledger, views, expected):
    case = next(cases_where(lambda case: kinds(case)[0] == "fallback"))
    accounts = replace(Accounts("succeeded", False, False, ledger, [], set(), set(), set()), **views)
    found = violations(replace(case, blocks=case.blocks[:1]), accounts)
    assert [violation.kind for violation in found] == expected


def first_bad_answer(case):
    """In a handler whose blocks come in their order."""
    return next((f"{effect} {listed[0]}" for effect, listed in case.answers.items()), "")


def is_left_by(case, mishap):
    """The first attempt runs undisturbed, and nothing but this mishap follows."""
    return [(turn, *fault[:2]) for turn, fault in case.faults.items()] == [(0, AFTERWARDS, mishap)]


def is_refused_only(case):
    return not case.faults and {answer for listed in case.answers.values() for answer in listed} == {"503"}


# For each fault: the handlers that can show it and have no deploy, and what must be said of one of them.
FAULTS_OF_0_2 = {
    "a charge that answered 500 is not refunded after a cancel": (
        lambda case: case.home == "queue" and is_left_by(case, "cancel") and "500" in first_bad_answer(case),
        r"forgotten: \S+ \(answered 500, and the task is cancelled\)",
    ),
    "a task that paid by invoice wakes and pays by card too": (
        lambda case: kinds(case) == ["fallback", "sleep"] and is_refused_only(case),
        r"both ways: fallback0.card and fallback0.invoice \(answered 200, 200\)",
    ),
    "a loop in another order does one item twice and another never": (
        lambda case: "loop" in first_bad_answer(case) and is_refused_only(case),
        r"(?m)^(seed \d+): doubled: (loop\d)\..*\n(.*\n)*\1: skipped: \2\.",
    ),
    "a step under gather is started again because its sibling waits": (
        lambda case: case.is_async and kinds(case)[0] == "beside" and not case.faults,
        r"restarted: beside0",
    ),
    "a swept row that is edited half done is charged twice": (
        lambda case: (
            is_left_by(case, "edit") and kinds(case)[0] == "single" and "0." not in first_bad_answer(case)
        ),
        r"doubled: single0.ann \(answered 200, 200\)",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS_OF_0_2)
def test_on_0_2_it_catches(fault):
    can_show_it, complaint = FAULTS_OF_0_2[fault]
    cases = cases_where(lambda case: case.source(False) == case.source(True) and can_show_it(case))
    seeds = [str(case.seed) for case in itertools.islice(cases, 6)]
    command = [sys.executable, "-m", "chaos.generated", "--release", "0.2.0", *seeds]
    done = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True)
    assert done.returncode == 1 and re.search(complaint, done.stdout), done.stdout + done.stderr
