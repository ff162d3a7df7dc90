"""The screens, which only read. Each hands figures from pg_mend's public SQL to a template."""

from typing import Any

from flask import Blueprint, abort, render_template, request

from ..client._client import executor_of
from ..client._sync import run_sync
from ..rows import Row, Unreadable
from ._database import client, shown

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
    is_closed, queue = request.args.get("show") == "closed", _given("queue")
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
        found = _query("select mend.incident(%(id)s) #- '{example,payload}' as it", id=incident_id)[0]["it"]
    queue = found["queue"]
    redrives = _query(
        """select *, mend.has_org_access(org, role => 'operator', site => site) as may_stop from mend.redrives
        where queue = %(queue)s and redrive_id = any (%(ids)s::bigint[]) order by redrive_id desc""",
        queue=queue,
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
    filters = {name: _given(name) for name in ("queue", "key", "state", "org", "containing")}
    rows = _find_tasks(
        **filters, in_incident=_number("incident"), before=_number("before"), max_tasks=PAGE + 1
    )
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
        failure=_query(
            "select * from mend.failures where task_id = %(id)s order by seq desc limit 1", id=task_id
        ),
        steps=_query(
            """select step, c.result, u.state as undo, u.undo_task_id
            from (select * from mend.checkpoints where task_id = %(id)s) c
            full join (select * from mend.compensations where task_id = %(id)s) u using (step, seq)
            order by seq limit 200""",
            id=task_id,
        ),
        doubts=_query(
            "select step, idempotency_key from mend.doubts where task_id in (%(id)s, %(parent)s) limit 200",
            id=task_id,
            parent=found["parent_id"] or task_id,
        ),
        actions=mend.value("actions", task_id=task_id),
    )


@screens.get("/queue")
def queue() -> str:
    mend, name, period = client(), _given("name") or abort(404), _period()
    status = mend.value("status", queue=name, period=period)
    return _render(
        "queue.html",
        queue=status["queues"][0],
        **{part: status[part][:_FIRST] for part in ("causes", "failing", "holds", "watches")},
        over_time=mend.call("failure_counts", queue=name, period=period, buckets=24),
        pauses=_pauses_of(name),
        actions=mend.value("actions", queue=name),
        period=period,
        periods=PERIODS,
    )


@screens.get("/sweeps")
def sweeps() -> str:
    mend, job = client(), _given("job")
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
    rows = _page_of("audit", "audit_id", queue=_given("queue"))
    for row in rows:
        row["payload"] = row.pop("detail") or None  # under this name it is masked as a document
        row["tasks"], row["task_ids"] = len(row["task_ids"] or ()), (row["task_ids"] or ())[:1]
    return _render("audit.html", **_paged(rows, "audit_id"))


def _pauses_of(queue: str) -> list[Row]:
    return _query(
        """select org, site, fields ->> 'reason' as reason,
            mend.has_org_access(org, role => 'operator', site => site) as may_resume
        from mend.settings where queue = %(queue)s and kind = 'pause'
        order by org nulls first, site limit 100""",
        queue=queue,
    )


def _render(template: str, **data: Any) -> str:
    return render_template(template, **shown(**data))


def _find_tasks(**filters: Any) -> list[Row]:
    rows = client().call("find_tasks", **filters)
    owners = _query(
        "select task_id, owner from mend.tasks where task_id = any (%(ids)s::bigint[])",
        ids=[row["task_id"] for row in rows],
    )
    owner_of = {row["task_id"]: row["owner"] for row in owners}
    return [row | {"payload": None, "owner": owner_of.get(row["task_id"])} for row in rows]


def _page_of(view: str, id_column: str, condition: str = "true", **equal: str | None) -> list[Row]:
    """The names and the condition are this module's own. Only the values come from a request."""
    values: Row = {name: value for name, value in (equal | {"before": _number("before")}).items() if value}
    tests = [f"{id_column} < %(before)s" if name == "before" else f"{name} = %({name})s" for name in values]
    where = " and ".join([condition, *tests])
    return _query(
        f"select * from mend.{view} where {where} order by {id_column} desc limit {PAGE + 1}", **values
    )


def _paged(rows: list[Row], id_column: str) -> Row:
    return {"rows": rows[:PAGE], "more": {"before": rows[PAGE - 1][id_column]} if len(rows) > PAGE else None}


def _query(query: str, **values: Any) -> list[Row]:
    return run_sync(executor_of(client()).query(query, values))


def _given(name: str) -> str | None:
    return request.args.get(name, "").strip() or None


def _number(name: str) -> Any:
    return request.args.get(name, type=int)


def _period() -> str:
    return period if (period := request.args.get("period", "")) in PERIODS else "1 hour"
