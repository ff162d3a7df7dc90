"""Signals, late reports and `once_within`, against a transaction that has yet to commit."""

import psycopg
import pytest

from races import LEVELS, Race

WAIT = "select action from mend.wait_for(%s, %s, 'paid')"
SIGNAL = "select mend.signal('q', 'k', 'paid', '7')"


@pytest.fixture(params=LEVELS)
def race(db, request):
    with Race(db, request.param) as race:
        race.me.run("select mend.create_queue('q'), mend.create_queue('undo')")
        race.me.run("select mend.set_compensation('q', 'charge', 'undo'), mend.enqueue('q', key => 'k')")
        yield race


def meet(race, first, second):
    """The second statement waits for the first one's transaction. Returns what each gave."""
    one, other = race.caller(), race.caller()
    one.run("begin")
    answer = one.value(*first)
    waiting = race.start(other, lambda: other.value(*second))
    one.run("commit")
    return answer, waiting.result()


def test_a_signal_that_meets_its_wait_wakes_the_task(race):
    [task] = race.me.claim()
    assert meet(race, (WAIT, task.task_id, task.token), (SIGNAL,))[0] == "wait"
    [task] = race.me.claim()
    assert race.me.value(WAIT, task.task_id, task.token) == "skip"


def test_a_wait_that_meets_its_signal_does_not_begin(race):
    [task] = race.me.claim()
    assert meet(race, (SIGNAL,), (WAIT, task.task_id, task.token))[1] == "skip"


@pytest.mark.parametrize("race", LEVELS[1:], indirect=True)
def test_a_wait_whose_snapshot_is_older_than_the_signal_is_refused(race):
    [task], worker = race.me.claim(), race.in_transaction()
    race.me.run(SIGNAL)
    with pytest.raises(psycopg.errors.SerializationFailure):
        worker.run(WAIT, task.task_id, task.token)


@pytest.mark.parametrize("order", [1, -1], ids=["cancel first", "report first"])
def test_a_charge_that_meets_a_cancel_is_undone_once(race, order):
    [task] = race.me.claim()
    race.me.run("select mend.begin_step(%s, %s, 'charge')", task.task_id, task.token)
    cancel = "select mend.cancel(%s)", task.task_id
    report = "select action from mend.report_step(%s, %s, 'charge', '7')", task.task_id, task.token
    meet(race, *[cancel, report][::order])
    assert [undo.payload["result"] for undo in race.me.claim("undo", 9)] == [7]


def test_an_enqueue_that_meets_the_success_of_its_key_returns_that_task(race):
    [task] = race.me.claim()
    complete = "select mend.complete(%s, %s)", task.task_id, task.token
    assert (
        meet(race, complete, ("select mend.enqueue('q', key => 'k', once_within => '1 h')",))[1]
        == task.task_id
    )
    assert race.me.claim() == []
