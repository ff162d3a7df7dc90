"""A three-step order. Load orders.sql, start orders_provider.py, then run: pg-mend worker orders:app"""

import json
import os
from urllib.request import Request, urlopen

from pg_mend import Worker

PROVIDER = os.environ.get("PROVIDER", "http://127.0.0.1:8750")
app = Worker(concurrency=4)


@app.handler("orders")
def fulfil(task):
    order = task.payload
    task.db_step("reserve", adjust_stock, order["item"], -1)
    charge = task.step("charge", post, task, "/charges", order=task.key, amount=order["amount"])
    parcel = task.step("ship", post, task, "/parcels", order=task.key, address=order["address"])
    return {"charge": charge["id"], "parcel": parcel["id"]}


@app.handler("orders.restock")
def undo_reserve(task):
    task.db_step("restock", adjust_stock, task.payload["payload"]["item"], +1)


@app.handler("orders.refund")
def undo_charge(task):
    task.step("refund", post, task, "/refunds", **task.payload["result"])


@app.handler("orders.recall")
def undo_ship(task):
    task.step("recall", post, task, "/recalls", **task.payload["result"])


def adjust_stock(conn, item, change):
    conn.execute("update stock set available = available + %s where item = %s", [change, item])


def post(task, path, **body):
    # A crash can repeat the step that was under way. The key lets the provider see that it is a repeat.
    request = Request(PROVIDER + path, json.dumps(body).encode(), {"Idempotency-Key": task.idempotency_key})
    with urlopen(request, timeout=10) as response:
        return json.load(response)
