"""What a step raises decides whether it stays in doubt, even if the handler catches it and succeeds."""

from contextlib import suppress
from urllib.error import HTTPError, URLError

from pg_mend import Cancel, Client, Failure, Worker

REFUSALS = {
    "404": HTTPError("https://pay.example", 404, "no", {}, None),
    "never connected": URLError(ConnectionRefusedError(111, "Connection refused")),
    "permanent": Failure("out of stock", "permanent"),
    "cancel": Cancel("the offer timed out"),
}
OTHERS = {
    "500": HTTPError("https://pay.example", 500, "no", {}, None),
    "key": KeyError("charge_id"),
    "value": ValueError("validation failed"),
    "misspelled class": Failure("out of stock", "permanant"),
}


def test_only_a_refusal_ends_the_doubt(db, conn):
    mend, app, errors = Client(conn), Worker(db.dsn), REFUSALS | OTHERS
    mend.call("create_queue", queue="orders")
    mend.enqueue_many("orders", errors, keys=list(errors))

    def charge(key):
        raise errors[key]

    @app.handler("orders")
    def handle(task):
        with suppress(type(errors[task.key])):
            task.step("charge", charge, task.key)

    app.run(drain=True)
    assert mend.summary("orders").succeeded == len(errors)
    assert {doubt["key"] for doubt in mend.view("doubts")} == set(OTHERS)
