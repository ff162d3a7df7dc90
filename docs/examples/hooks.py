"""Sends webhooks, with a bug. `python hooks.py` enqueues some for `pg-mend worker hooks:app`."""

from pg_mend import Client, Worker

app = Worker()


@app.handler("hooks")
def deliver(task):
    key_id = task.payload["signing_secret_id"]
    return {"signed_with": key_id}


if __name__ == "__main__":
    with Client() as mend:
        mend.call("create_queue", queue="hooks")
        mend.call("set_policy", queue="hooks", max_attempts=1)
        for org in "acme", "globex", "initech":
            for number in 1, 2:
                mend.enqueue("hooks", {"secret_id": f"{org}-key"}, key=f"invoice-{number}", org=org)
