"""The screens, which only read. Each hands figures from pg_mend's public SQL to a template."""

from functools import partial
from typing import Any

from flask import Blueprint, abort, render_template, request

from ..rows import Row, Unreadable
from ._database import client, given, given_queue, query, shown

screens = Blueprint("screens", __name__)
PAGE = 50
PERIODS = {"1 hour": "Last hour", "24 hours": "Last day", "7 days": "Last week"}
_FIRST = 10  # rows of each list on a screen that has several


@screens.get("/")
def overview() -> str:
    period = _period()
    status = client().value("status", period=period)
    lists = {name: status[name][:_FIRST] for name in ("causes", "failing", "breakers")}
    lists["holds"] = sorted(status["holds"], key=lambda hold: -hold["tasks"])[:_FIRST]
    counts = {name: len(status[name]) for name in ("causes", "failing", "holds")}
    counts["untaken"] = sum(cause["state"] == "open" for cause in status["causes"])
    rest = {name: status[name] for name in ("queues", "health", "summary")}
    return _render("overview.html", **lists, **rest, counts=counts, period=period, periods=PERIODS)


@screens.get("/incidents")
def incidents() -> str:
    is_closed, queue = request.args.get("show") == "closed", given_queue()
    if is_closed:
        rows = _page_of("incidents", "incident_id", "closed_at is not null", queue=queue)
        return _render("incidents.html", is_closed=True, **_paged(rows, "incident_id"))
    start = max(request.args.get("start", 0, int), 0)
    causes = client().value("status", queue=queue)["causes"]
    more = {"start": start + PAGE} if len(causes) > start + PAGE else None
    return _render("incidents.html", is_closed=False, rows=causes[start : start + PAGE], more=more)


@screens.get("/incidents/<int:incident_id>")
def incident(incident_id: int) -> str:
    mend = client()
    found = mend.value("incident", incident_id=incident_id)
    if isinstance(found, Unreadable):  # Python cannot parse the example's payload, so ask without it
        found = query("select mend.incident(%(id)s) #- '{example,payload}' as it", id=incident_id)[0]["it"]
    queue = found["queue"]
    redrives = query(
        """select *, mend.has_org_access(org, role => 'operator', site => site) as may_stop
        from mend.redrive_progress(%(ids)s)""",
        ids=found["redrives"],
    )
    found["by_org"] = found["by_org"] and found["by_org"][:_FIRST]
    return _render(
        "incident.html",
        incident=found,
        tasks=_find_tasks(in_incident=incident_id, max_tasks=_FIRST),
        advice=mend.call("advise", queue=queue, fingerprint=found["fingerprint"]),
        redrives=redrives,
        actions=mend.value("actions", incident_id=incident_id),
    )


@screens.get("/tasks")
def tasks() -> str:
    filters = {"queue": given_queue(), "state": given("state"), "in_incident": _number("incident")}
    filters |= {"containing": request.args.get("containing", "").strip() or None}
    find = partial(_find_tasks, **filters, before=_number("before"), max_tasks=PAGE + 1)
    # Spaces may be part of a name, or may have come along when it was pasted.
    typed = {name: given(name) for name in ("key", "org")}
    trimmed = {name: (value or "").strip() or None for name, value in typed.items()}
    rows = find(**typed) or (find(**trimmed) if trimmed != typed else [])
    queues = sorted(row["queue"] for row in client().view("queues"))
    return _render("tasks.html", queues=queues, **_paged(rows, "task_id"))


@screens.get("/tasks/<int:task_id>")
def task(task_id: int) -> str:
    mend = client()
    story = mend.call("explain", task_id=task_id)
    [found] = mend.view("tasks", task_id=task_id)
    return _render(
        "task.html",
        task=found,
        story=story if len(story) <= 200 else [*story[:20], None, *story[-150:]],
        failure=query(
            "select * from mend.failures where task_id = %(id)s order by seq desc limit 1", id=task_id
        ),
        steps=query(
            """select step, c.result, u.state as undo, u.undo_task_id
            from (select * from mend.checkpoints where task_id = %(id)s) c
            full join (select * from mend.compensations where task_id = %(id)s) u using (step, seq)
            order by seq limit 200""",
            id=task_id,
        ),
        doubts=query(
            "select step, idempotency_key from mend.doubts where task_id in (%(id)s, %(parent)s) limit 200",
            id=task_id,
            parent=found["parent_id"] or task_id,
        ),
        actions=mend.value("actions", task_id=task_id),
    )


@screens.get("/queue")
def queue() -> str:
    mend, name, period = client(), given_queue("name") or abort(404), _period()
    status = mend.value("status", queue=name, period=period)
    return _render(
        "queue.html",
        queue=status["queues"][0],
        **{part: status[part][:_FIRST] for part in ("causes", "failing", "holds", "watches")},
        over_time=mend.call("failure_counts", queue=name, period=period, buckets=24),
        pauses=pauses_of(name),
        actions=mend.value("actions", queue=name),
        period=period,
        periods=PERIODS,
    )


@screens.get("/sweeps")
def sweeps() -> str:
    mend, job = client(), given_queue("job")
    found = mend.view("queues", door="sweep", queue=job)[::-1]
    budgets = mend.call("budgets")
    for sweep in found:
        sweep["budgets"] = [budget for budget in budgets if budget["queue"] == sweep["queue"]][:_FIRST]
        sweep["runs"] = mend.view("run_stats", job=sweep["queue"], limit=20)[::-1]
    return _render("sweeps.html", sweeps=found, **_paged(_page_of("run_stats", "run_id", job=job), "run_id"))


@screens.get("/tables")
def tables() -> str:
    return _render("tables.html", watches=client().view("watches")[::-1])


@screens.get("/audit")
def audit() -> str:
    rows = _page_of("audit", "audit_id", queue=given_queue())
    for row in rows:
        row["payload"] = row.pop("detail") or None  # under this name it is masked as a document
        row["tasks"], row["task_ids"] = len(row["task_ids"] or ()), (row["task_ids"] or ())[:1]
    return _render("audit.html", **_paged(rows, "audit_id"))


def pauses_of(queue: str, limit: int | None = 100) -> list[Row]:
    return query(
        """select org, site, fields ->> 'reason' as reason,
            mend.has_org_access(org, role => 'operator', site => site) as may_resume
        from mend.settings where queue = %(queue)s and kind = 'pause'
        order by org nulls first, site limit %(limit)s""",
        queue=queue,
        limit=limit,
    )


def _render(template: str, **data: Any) -> str:
    return render_template(template, **shown(**data))


def _find_tasks(**filters: Any) -> list[Row]:
    rows = client().call("find_tasks", **filters)
    more = query(
        "select task_id, owner, awaits_redrive from mend.tasks where task_id = any (%(ids)s::bigint[])",
        ids=[row["task_id"] for row in rows],
    )
    more_of = {row["task_id"]: row for row in more}
    return [row | {"payload": None} | more_of[row["task_id"]] for row in rows if row["task_id"] in more_of]


def _page_of(view: str, id_column: str, condition: str = "true", **equal: str | None) -> list[Row]:
    """The names and the condition are this module's own. Only the values come from a request."""
    values: Row = {name: value for name, value in (equal | {"before": _number("before")}).items() if value}
    tests = [f"{id_column} < %(before)s" if name == "before" else f"{name} = %({name})s" for name in values]
    where = " and ".join([condition, *tests])
    return query(
        f"select * from mend.{view} where {where} order by {id_column} desc limit {PAGE + 1}", **values
    )


def _paged(rows: list[Row], id_column: str) -> Row:
    return {"rows": rows[:PAGE], "more": {"before": rows[PAGE - 1][id_column]} if len(rows) > PAGE else None}


def _number(name: str) -> Any:
    return request.args.get(name, type=int)


def _period() -> str:
    return period if (period := request.args.get("period", "")) in PERIODS else "1 hour"
