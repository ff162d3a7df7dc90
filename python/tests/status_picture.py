"""Draws docs/status.svg: what `pg-mend status` prints after an hour of a made-up shop's work."""

import re

from rich.terminal_theme import MONOKAI

import harness
from pg_mend import Client
from pg_mend.cli import app
from pg_mend.cli._display import console

SETUP = """
select mend.create_queue(name) from unnest('{emails,invoices,orders,summaries}'::text[]) name;
select mend.set_breaker('emails'), mend.set_escalation('invoices', '{billing,cto}', after => '30 min')"""


def error_for(queue: str, minute: int, number: int) -> str | None:
    if queue == "emails" and minute >= 52:
        return "HTTP 503 Service Unavailable"
    if queue == "invoices" and number % 41 == 0:
        return "HTTP 422: no such VAT number"
    if queue == "orders" and number % (4 if 20 <= minute < 33 else 37) == 0:
        return "timed out"
    if queue == "summaries" and minute >= 55:
        return "HTTP 401: invalid API key"
    return None


def play(db: harness.Database, mend: Client) -> None:
    for minute in range(60):
        db.advance("1 min")
        for queue, arrivals in {"emails": 24, "invoices": 5, "orders": 15, "summaries": 3}.items():
            mend.enqueue_many(queue, [None] * arrivals)
            for task in mend.claim(queue, 100)[: -2 if minute == 59 else None]:
                error = error_for(queue, minute, task.token)
                mend.fail(task, error) if error else mend.complete(task)
        mend.poll()
        for alert in mend.claim("mend.alerts", 100):
            mend.complete(alert)


if __name__ == "__main__":
    with harness.server() as cluster:
        db = harness.create_database(cluster, "shop")
        db.freeze_clock()
        db.execute(SETUP)
        with Client(db.dsn) as mend:
            play(db, mend)
        console.record, console.width = True, 100
        app(["status", "--dsn", db.dsn], standalone_mode=False)
    svg = console.export_svg(title="pg-mend status", theme=MONOKAI, unique_id="status")
    # The reader's own monospace font, so that the picture fetches nothing.
    svg = re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    svg = svg.replace("Fira Code,", "DejaVu Sans Mono, Menlo, Consolas,")
    (harness.ROOT / "docs" / "status.svg").write_text(svg, encoding="utf-8")
