"""The manual's order example against its provider's ledger. `make chaos` has the long run."""

import random

import pytest

from chaos.interruptions import Fault
from chaos.orders import MISHAPS, Shop, provider
from pg_mend import Client
from programs import EXAMPLES, PG_MEND, running

# The charge has gone through, and its worker has yet to report it.
AFTER_CHARGE = "report_step"
FORGET_DOUBTS = """
create function drop_row() returns trigger language plpgsql as 'begin return null; end';
create trigger forget before insert on mend._doubt for each row execute function drop_row();
"""


@pytest.fixture
def address():
    with provider() as url:
        yield url


def paths(shop):
    return [entry["path"] for entry in shop.ledger()]


def test_a_refused_order_is_refunded_and_its_redrive_is_charged_again(db, address):
    shop = Shop(db, address)
    order = shop.mend.enqueue("orders", shop.payload("Atlantis"), key="order-1")

    def drain():
        with running(db, PG_MEND, "worker", "orders:app", "--drain", PROVIDER=address) as worker:
            assert worker.wait() == 0

    drain()
    assert paths(shop) == ["/charges", "/refunds"]
    assert [(row["task_id"], row["compensated"]) for row in shop.mend.view("dead_letters")] == [(order, True)]

    shop.mend.call("redrive", task_ids=[order], payload=shop.payload("Leeds"))
    drain()
    assert paths(shop) == ["/charges", "/refunds", "/charges", "/parcels"]
    assert shop.mend.enqueue("orders", key="order-1", once_within="7 days") == order
    assert shop.judge() == ({"paid and shipped once": 1}, [])


def test_a_charge_that_meets_a_cancel_is_refunded_or_named(db, address):
    shop = Shop(db, address)
    shop.place("reported", "Leeds", [Fault(AFTER_CHARGE, "cancel", is_killed=False)])
    shop.place("killed", "Leeds", [Fault(AFTER_CHARGE, "cancel", is_killed=True)])
    assert paths(shop) == ["/charges", "/refunds", "/charges"]
    assert shop.judge() == ({"not paid on balance": 1, "in doubt, in an open incident": 1}, [])


def test_the_ledger_balances_under_seeded_faults(db, address):
    shop, chance = Shop(db, address), random.Random(1)
    struck = sum(
        shop.place(
            str(n), chance.choice(["Leeds", "Atlantis"]), [Fault(n, MISHAPS[n % 6], chance.random() < 0.5)]
        )
        for n in range(14)
    )
    outcomes, wrong = shop.judge()
    assert (struck, outcomes.total(), wrong) == (14, 14, [])


def test_the_verdict_fails_without_keys_or_without_doubts(db, address):
    def forget_keys(orders):
        request = orders.Request
        orders.Request = lambda url, body, _: request(
            url, body, {"Idempotency-Key": random.randbytes(8).hex()}
        )

    shop = Shop(db, address, forget_keys)
    shop.place("doubled", "Leeds", [Fault(AFTER_CHARGE, "nothing", is_killed=True)])
    db.execute(FORGET_DOUBTS)
    shop.place("forgotten", "Leeds", [Fault(AFTER_CHARGE, "cancel", is_killed=True)])
    assert [line.split()[1] for line in shop.judge()[1]][:2] == ["forgotten", "doubled"]


def test_fifty_tasks_with_an_expired_token_refresh_it_once(db, conn, tmp_path):
    conn.execute(
        "create table credentials as select 'old' as token, now() - interval '1 hour' as refreshed_at"
    )
    (tmp_path / "oauth.py").write_text(
        "import time\nexchange = lambda token: time.sleep(0.2) or token + '+'\n"
    )
    mend = Client(conn)
    for queue in "sync", "refresh_token":
        mend.call("create_queue", queue=queue)
    mend.call("set_recovery", queue="sync", recovery_queue="refresh_token", class_="auth", on_success="retry")
    mend.enqueue_many("sync", range(50))
    for task in mend.claim("sync", 50):
        mend.fail(task, "HTTP 401 Unauthorized")

    with running(
        db, PG_MEND, "worker", "refresh:app", "--drain", cwd=EXAMPLES, PYTHONPATH=str(tmp_path)
    ) as worker:
        assert worker.wait() == 0
    assert conn.execute("select token from credentials").fetchall() == [("old+",)]
    assert len(mend.claim("sync", 100)) == 50
