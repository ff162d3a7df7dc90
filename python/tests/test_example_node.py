from harness import ROOT, wait_until
from pg_mend import Client
from programs import running


def test_a_worker_with_only_nodes_pg_client_runs_steps_waits_and_fails(db, conn):
    mend = Client(conn)
    mend.call("create_queue", queue="invitations")
    _, good = mend.enqueue_many("invitations", [{}, {"name": "Ann"}], keys=["nobody", "ann"])
    with running(db, "node", "worker.js", NODE_PATH=str(ROOT / ".venv" / "node_modules")) as worker:
        wait_until(lambda: any(row["event"] == "wait" for row in mend.call("explain", task_id=good)))
        mend.signal("invitations", "ann", "reply", {"coming": True})
        [task] = wait_until(lambda: mend.view("tasks", task_id=good, state="succeeded"))
        worker.kill()
        printed = worker.stdout.read()
    assert task["result"] == {"coming": True}
    assert printed == f"inviting Ann, as message {mend.value('idempotency_key', task_id=good, step='send')}\n"
    assert [row["message"] for row in mend.view("failures")] == ["nobody to invite"]
