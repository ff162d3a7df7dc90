"""What a person can do. A GET says what an action would touch, and the POST of its form acts on just that."""

from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from flask import Blueprint, abort, current_app, flash, redirect, render_template, request, url_for
from itsdangerous import BadData, URLSafeSerializer

from ..rows import Row
from ._database import client, commit, shown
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
    named = {"incident_id": incident_id} | ({} if name == "escalate" else {"all_orgs": True})
    preview = _preview(action, **named)
    if request.method != "POST":
        [incident] = mend.view("incidents", incident_id=incident_id)
        return _confirm(name, back, incident["headline"] or f"Incident {incident_id}", preview)
    if name in _ON_INCIDENTS:
        mend.call(action.function, **named, note=_note())
        return _done(action, len(preview["tasks"]), back)
    return _done(action, _act_on_tasks(name, preview["tasks"], named), back)


@actions.route("/queue/<name>", methods=["GET", "POST"])
def on_queue(name: str) -> Any:
    action, mend, queue = _action(name, _ON_QUEUES), client(), request.args["queue"]
    scope = {part: request.args.get(part) or None for part in ("org", "site")}
    back = url_for("screens.queue", name=queue)
    waiting = mend.value("count_waiting", queue=queue, **scope)
    if request.method != "POST":
        return _confirm(name, back, " / ".join(filter(None, [queue, *scope.values()])), count=waiting)
    mend.call(action.function, queue=queue, **scope, reason=_note())
    return _done(action, waiting, back)


@actions.route("/incidents/<int:incident_id>/retries/<int:redrive_id>/stop", methods=["GET", "POST"])
def on_redrive(incident_id: int, redrive_id: int) -> Any:
    mend, back = client(), url_for("screens.incident", incident_id=incident_id)
    if request.method == "POST":
        left = mend.value("cancel_redrive", redrive_id=redrive_id, reason=_note())
        return _done(ACTIONS["stop-retry"], left, back)
    [redrive] = mend.view("redrives", redrive_id=redrive_id) or abort(404)
    if not mend.value("has_queue_access", queue=redrive["queue"], role="operator") and not redrive["org"]:
        abort(403, "Only an operator can stop a retry.")
    return _confirm("stop-retry", back, redrive["queue"], count=redrive["tasks"] - redrive["released"])


def _action(name: str, allowed: tuple[str, ...]) -> Action:
    return ACTIONS[name] if name in allowed else abort(404)


def _preview(action: Action, **selection: Any) -> Row:
    preview: Row = client().call("preview", action=action.function, **selection)[0]
    return preview


def _confirm(name: str, back: str, subject: str, preview: Row | None = None, count: int = 0) -> str:
    """The ids go with the form as their differences, which compress to little however many there are."""
    ids = preview["tasks"] if preview else []
    facts = {fact: preview and preview[fact] for fact in ("steps_to_undo", "steps_in_doubt")}
    return render_template(
        "confirm.html",
        name=name,
        back=back,
        count=len(ids) if preview else count,
        is_possible=bool(ids) or not preview,
        ids=_serializer().dumps([after - before for before, after in pairwise([0, *ids])]),
        **shown(subject=subject, **facts),
    )


def _act_on_tasks(name: str, possible: list[int], incident: Row | None = None) -> int:
    """Acts on the tasks that the person was shown and that the action still applies to. Returns how many."""
    try:
        asked = set(accumulate(_serializer().loads(request.form.get("ids", ""))))
    except BadData:
        abort(400, "The form did not come from this page. Open it again.")
    mend, ids, note = client(), sorted(asked.intersection(possible), reverse=True), _note()
    if left_out := len(asked) - len(ids):
        flash(f"Left out {count_of(left_out, 'task')} that had changed meanwhile.")
    if name == "retry":
        canary = 1 if request.form.get("canary") else None
        selection = incident or {"task_ids": possible}
        return len(mend.call("redrive_tasks", **selection, among=ids, canary=canary, reason=note)[0]["tasks"])
    for batch in (ids[start : start + _BATCH] for start in range(0, len(ids), _BATCH)):
        if ACTIONS[name].function == "resolve":
            mend.call("resolve", task_ids=batch, status="resolved" if name == "resolve" else name, note=note)
        else:
            mend.call(
                "cancel_many" if name == "cancel" else ACTIONS[name].function, task_ids=batch, reason=note
            )
    return len(ids)


def _done(action: Action, count: int, back: str) -> Any:
    commit()
    flash(action.outcome.format(tasks=count_of(count, "task")))
    return redirect(back, 303)


def _note() -> str | None:
    return request.form.get("note", "").strip() or None


def _serializer() -> URLSafeSerializer:
    return URLSafeSerializer(current_app.config["SECRET_KEY"], salt=request.path)
