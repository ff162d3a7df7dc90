"""What a person can do. A GET says what an action would touch, and the POST of its form acts on just that."""

import json
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from flask import (
    Blueprint,
    abort,
    current_app,
    flash,
    g,
    redirect,
    render_template,
    request,
    session,
    url_for,
)
from itsdangerous import BadData, URLSafeSerializer

from ..rows import Row
from ._database import client, commit, given, given_queue, query, shown
from ._screens import pauses_of
from ._words import count_of

actions = Blueprint("actions", __name__)
_BATCH = 10000  # the most ids that one call takes


class Action(NamedTuple):
    label: str
    function: str  # as `mend.actions` and `mend.preview` name it
    effect: str
    outcome: str


ACTIONS = {
    "acknowledge": Action(
        "Acknowledge",
        "acknowledge",
        "This says that you are dealing with it, so it goes to nobody else. The tasks stay as they are.",
        "Acknowledged: you are on it, with its {tasks}.",
    ),
    "retry": Action(
        "Retry",
        "redrive",
        "Each runs again with all its attempts, from the step at which it stopped. Fix the cause first.",
        "Retrying {tasks}.",
    ),
    "run-now": Action(
        "Run now",
        "run_now",
        "It stops waiting for its time. A pause or a limit still holds it.",
        "Made {tasks} due.",
    ),
    "reopen": Action(
        "Reopen", "reopen", "It needs a person again, and can then be retried.", "Reopened {tasks}."
    ),
    "resolve": Action(
        "Resolve",
        "resolve",
        "This closes work that has been dealt with in another way. Nothing runs again.",
        "Resolved {tasks}.",
    ),
    "wontfix": Action(
        "Won't fix",
        "resolve",
        "This closes work that will never be done. Nothing runs again.",
        "Closed {tasks} as won't fix.",
    ),
    "cancel": Action(
        "Cancel",
        "cancel",
        "This stops the work for good, and undoes each finished step that has an undo.",
        "Cancelled {tasks}.",
    ),
    "escalate": Action(
        "Escalate", "escalate", "This alerts the next person in line now.", "Escalated, with its {tasks}."
    ),
    "pause": Action(
        "Pause",
        "pause",
        "Nothing new starts until you resume. Work that is running goes on.",
        "Paused, with {tasks} waiting.",
    ),
    "resume": Action(
        "Resume", "resume", "Waiting work starts again as it comes due.", "Resumed, with {tasks} waiting."
    ),
    "stop-retry": Action(
        "Stop retrying",
        "cancel_redrive",
        "The tasks that this retry has not reached go back to needing a person.",
        "Stopped, with {tasks} left for a person.",
    ),
}
# pg_mend does not stand between a watched table and its workers.
_ON_TABLES = {
    "pause": "No failed row is retried until you resume. New rows still run, unless you stop the workers.",
    "resume": "Failed rows are retried again as they come due.",
}
_ON_QUEUES, _ON_INCIDENTS = ("pause", "resume"), ("acknowledge", "escalate")


@actions.route("/tasks/<int:task_id>/<name>", methods=["GET", "POST"])
def on_task(task_id: int, name: str) -> Any:
    action = _action(name, ("retry", "run-now", "reopen", "resolve", "wontfix", "cancel"))
    back = url_for("screens.task", task_id=task_id)
    preview = _preview(action, task_ids=[task_id])
    if request.method == "POST":
        return _done(action, _act_on_tasks(name, preview["tasks"]), back)
    [task] = client().view("tasks", task_id=task_id)
    return _confirm(name, back, task["title"] or task["key"] or f"Task {task_id}", preview)


@actions.route("/incidents/<int:incident_id>/<name>", methods=["GET", "POST"])
def on_incident(incident_id: int, name: str) -> Any:
    action = _action(name, ("retry", "resolve", "wontfix", "cancel", *_ON_INCIDENTS))
    mend, back = client(), url_for("screens.incident", incident_id=incident_id)
    named = {"incident_id": incident_id, "all_orgs": True}
    preview = _preview(action, **named)
    if request.method != "POST":
        [incident] = mend.view("incidents", incident_id=incident_id)
        return _confirm(name, back, incident["headline"] or f"Incident {incident_id}", preview)
    if name in _ON_INCIDENTS:
        each = f"select mend.{action.function}(i, %(note)s) from unnest(%(ids)s::bigint[]) i"
        query(each, ids=preview["incidents"], note=_note())
        return _done(action, len(preview["tasks"]), back)
    return _done(action, _act_on_tasks(name, preview["tasks"], named), back)


@actions.route("/queue/<name>", methods=["GET", "POST"])
def on_queue(name: str) -> Any:
    action, mend, queue = _action(name, _ON_QUEUES), client(), given_queue() or abort(404)
    own = mend.call("pausable", queue=queue)
    known = own if name == "pause" else pauses_of(queue, limit=None)
    scope = {
        "org": given("org", lambda: (part["org"] for part in known)),
        "site": given("site", lambda: (part["site"] for part in known)),
    }
    if name == "pause" and own and request.method != "POST" and not any(scope.values()):
        scope = own[0]
    waiting = mend.value("count_waiting", queue=queue, **scope)
    masked = shown(queue=queue, **scope)
    back = url_for("screens.queue", name=masked["queue"])
    if request.method != "POST":
        is_table = mend.view("queues", queue=queue)[0]["door"] == "table"
        return _confirm(
            name,
            back,
            " / ".join(filter(None, masked.values())),
            None,
            count=waiting,
            to=url_for(".on_queue", name=name, **masked),
            **({"effect": _ON_TABLES[name]} if is_table else {}),
            **({"scope": masked, **shown(own=own)} if name == "pause" else {}),
        )
    mend.call(action.function, queue=queue, **scope, reason=_note())
    for pause in pauses_of(queue, limit=None) if name == "resume" else ():
        if all(not (pause[part] and scope[part]) or pause[part] == scope[part] for part in scope):
            g.aside = "Another pause still holds."
    return _done(action, waiting, back, is_done=True)


@actions.route("/incidents/<int:incident_id>/retries/<int:redrive_id>/stop", methods=["GET", "POST"])
def on_redrive(incident_id: int, redrive_id: int) -> Any:
    mend, back = client(), url_for("screens.incident", incident_id=incident_id)
    if request.method == "POST":
        left = mend.value("cancel_redrive", redrive_id=redrive_id, reason=_note())
        return _done(ACTIONS["stop-retry"], left, back)
    [redrive] = mend.view("redrives", redrive_id=redrive_id) or abort(404)
    if not mend.value("has_queue_access", queue=redrive["queue"], role="operator") and not redrive["org"]:
        abort(403, "Only an operator of all its tasks can stop a retry.")
    return _confirm("stop-retry", back, redrive["queue"], count=redrive["tasks"] - redrive["released"])


def _action(name: str, allowed: tuple[str, ...]) -> Action:
    return ACTIONS[name] if name in allowed else abort(404)


def _preview(action: Action, **selection: Any) -> Row:
    """In a POST it has only what the person was shown and is still as it was, and that is locked."""
    seen = None
    if request.method == "POST":
        try:
            steps = _serializer().loads(request.form.get("seen", ""))
        except BadData:
            abort(400, "The form did not come from this page. Open it again.")
        seen = {mark: list(accumulate(differences)) for mark, differences in steps.items()}
    asked = seen if seen is None else json.dumps(seen)
    preview: Row = client().call("preview", action=action.function, **selection, seen=asked)[0]
    if seen and (left_out := sum(map(len, seen.values())) - sum(map(len, preview["seen"].values()))):
        what = count_of(left_out, "incident" if action.function in _ON_INCIDENTS else "task")
        g.aside = f"Left out {what} that had changed meanwhile."
    return preview


def _confirm(name: str, back: str, subject: str, preview: Row | None = None, **more: Any) -> str:
    """The ids go with the form as their differences, which compress to little however many there are."""
    facts = dict(preview or {})
    seen = {mark: [b - a for a, b in pairwise([0, *ids])] for mark, ids in facts.pop("seen", {}).items()}
    more = {"count": len(facts.pop("tasks", ())), "effect": ACTIONS[name].effect, "to": ""} | more
    return render_template(
        "confirm.html",
        name=name,
        back=back,
        is_possible=bool(seen) or not preview,
        seen=_serializer().dumps(seen),
        **shown(subject=subject, facts=facts),
        **more,
    )


def _act_on_tasks(name: str, tasks: list[int], incident: Row | None = None) -> int:
    mend, ids, note = client(), tasks[::-1], _note()
    if not ids:
        return 0
    if name == "retry":
        canary = 1 if request.form.get("canary") else None
        selection = incident or {"task_ids": ids}
        return len(mend.call("redrive_tasks", **selection, among=ids, canary=canary, reason=note)[0]["tasks"])
    for batch in (ids[start : start + _BATCH] for start in range(0, len(ids), _BATCH)):
        if ACTIONS[name].function == "resolve":
            mend.call("resolve", task_ids=batch, status="resolved" if name == "resolve" else name, note=note)
        else:
            mend.call(
                "cancel_many" if name == "cancel" else ACTIONS[name].function, task_ids=batch, reason=note
            )
    return len(ids)


def _done(action: Action, count: int, back: str, *, is_done: bool = False) -> Any:
    """A double click sends a form twice. The second finds nothing to do, and must not belie the first."""
    commit()
    if count or is_done:
        session.pop("_flashes", None)
        flash(f"{action.outcome.format(tasks=count_of(count, 'task'))} {g.get('aside', '')}", "good")
    elif not session.get("_flashes"):
        flash(
            "This was already done, or things have changed since you were asked. Here is how they stand.",
            "warn",
        )
    return redirect(back, 303)


def _note() -> str | None:
    return request.form.get("note", "").strip() or None


def _serializer() -> URLSafeSerializer:
    return URLSafeSerializer(current_app.config["SECRET_KEY"], salt=request.path)
