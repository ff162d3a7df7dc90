from harness import ROOT, wait_until
from pg_mend import Client
from programs import EXAMPLES, running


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


def example_with(db, folder, handler):
    """Run the example with another handler. Of two functions with one name, JavaScript keeps the later."""
    script = folder / "worker.js"
    script.write_text(f"{(EXAMPLES / 'worker.js').read_text()}async function invite(task) {{{handler}}}")
    return running(db, "node", str(script), NODE_PATH=str(ROOT / ".venv" / "node_modules"))


def test_a_caught_error_is_replayed_and_a_loop_resumes_in_another_order(db, conn, tmp_path):
    handler = """
        const isResumed = globalThis.hasRun;
        globalThis.hasRun = true;
        const paid = await step(task, "card", async () => {
          console.log("card");
          if (!isResumed) throw Object.assign(new Error("no"), { http_status: 402 });
          return "by card";
        }).catch((error) => `by invoice after ${error.http_status}`);
        const sent = {};
        for (const name of isResumed ? ["Cy", "Bob", "Ann"] : ["Ann", "Bob", "Cy"]) {
          sent[name] = await step(task, "send", async (to) => (console.log(to), `to ${to}`), name);
          if (name === "Bob") await start(task, "pause", "sleep", null, "1 second");
        }
        return { paid, sent };
    """
    mend = Client(conn)
    mend.call("create_queue", queue="invitations")
    mend.enqueue("invitations")
    with example_with(db, tmp_path, handler) as worker:
        [task] = wait_until(lambda: mend.view("tasks", state="succeeded"))
        worker.kill()
        assert worker.stdout.read().split() == ["card", "Ann", "Bob", "Cy"]
    sent = {name: f"to {name}" for name in ("Ann", "Bob", "Cy")}
    assert task["result"] == {"paid": "by invoice after 402", "sent": sent}


def test_an_errors_code_and_status_tell_a_refusal_from_a_doubt(db, conn, tmp_path):
    handler = """
        await step(task, "send", async () => { throw Object.assign(new Error("it failed"), task.payload); });
    """
    errors = {
        "unsent": {"cause": {"code": "ECONNREFUSED"}},
        "cut": {"code": "ECONNRESET"},
        "refused": {"http_status": 404},
        "broken": {"http_status": 500},
    }
    mend = Client(conn)
    mend.call("create_queue", queue="invitations")
    mend.call("set_policy", queue="invitations", max_attempts=1)
    mend.enqueue_many("invitations", list(errors.values()), keys=list(errors))
    with example_with(db, tmp_path, handler):
        wait_until(lambda: len(mend.view("tasks", state="dead")) == 4)
    assert {row["key"] for row in mend.view("doubts")} == {"cut", "broken"}
    assert {(row["code"], row["http_status"]) for row in mend.view("failures")} == {
        ("ECONNREFUSED", None),
        ("ECONNRESET", None),
        (None, 404),
        (None, 500),
    }


def test_a_cancelled_task_frees_its_slot_when_its_handler_ends(db, conn, tmp_path):
    handler = """if (task.key === "first") await db.query("select mend.cancel($1)", [task.task_id]);"""
    mend = Client(conn)
    mend.call("create_queue", queue="invitations", lease="1 hour")
    mend.call("set_limit", queue="invitations", concurrency=1)
    mend.enqueue_many("invitations", [{}, {}], keys=["first", "second"])
    with example_with(db, tmp_path, handler):
        wait_until(lambda: mend.view("tasks", key="second", state="succeeded"))
    assert [row["key"] for row in mend.view("tasks", state="cancelled")] == ["first"]
