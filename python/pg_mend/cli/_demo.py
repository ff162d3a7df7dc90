"""The retry loop on a real job table, with seconds in place of minutes and hours."""

from time import monotonic, sleep
from typing import Any

from psycopg import Connection
from psycopg.rows import dict_row
from rich.live import Live
from rich.padding import Padding
from rich.text import Text

from .._cluster import Cluster
from .._schema import script
from ..client import Client
from ._display import Verbatim, console, plain, read_status, render_status, table
from ._scan import print_table, read_scan

_TABLE = """
create table jobs (
    id int primary key, title text, status text default 'pending', error text,
    created_at timestamptz default now()
);
insert into jobs
select n, 'An old job', case when n < 40 then 'failed' else 'completed' end, case
    when n < 32 then 'HTTP 503 Service Unavailable'
    when n < 40 then 'HTTP 422: no mailbox ' || n || '@example.com'
end, now() - n * interval '100 minutes'
from generate_series(11, 99) n"""
_RUNNABLE = "status = 'pending'"
_NEW_JOBS = "insert into jobs values (1, 'Send welcome mail'), (2, 'Sync contacts'), (3, 'Render invoice')"
_SETUP = """\
select mend.set_policy('jobs', delay => '2 seconds', jitter => 0);
select mend.set_escalation('jobs', '{tpm,council}', after => '4 seconds');"""
_JOBS = """
select j.*, d.attempt || ' of ' || d.max_attempts as attempts, d.escalation_label as pg_mend,
    ceil(extract(epoch from d.retry_at - mend.now())) || ' s' as retry_in
from jobs j left join mend.dashboard d on d.key = j.id::text where j.id <= 3 order by j.id"""


def play() -> None:
    console.print("Starting a throwaway PostgreSQL...", style="dim")
    with (
        Cluster() as cluster,
        Connection.connect(cluster.dsn(), autocommit=True, row_factory=dict_row) as conn,
    ):
        conn.execute(_TABLE)
        console.print("\nAn ordinary job table, and a worker that knows nothing of pg_mend.")
        console.print("\n$ pg-mend scan", style="bold")
        [found] = read_scan(conn, None, 1000)["tables"]
        print_table(found, 10)
        sleep(2)
        console.print(f"\nIt is: our worker runs select * from jobs where {_RUNNABLE}.")
        for statements in script(), found["suggestion"]["statement"], _SETUP, _NEW_JOBS:
            conn.execute(statements)
        console.print(
            "We install pg_mend and paste that. Then we shorten the waits, and three new jobs arrive."
        )
        console.print(Verbatim(f"\n{_SETUP}\n"), crop=False)
        _Scenario(conn).run()
    console.print("\nThe server is gone again. For your own database: pg-mend scan", style="dim")


class _Scenario:
    def __init__(self, conn: Connection[Any]) -> None:
        self.conn, self.client, self.started = conn, Client(conn), monotonic()
        self.errors = {2: ["HTTP 503 Service Unavailable"] * 2, 3: ["PDF service timed out"] * 3}

    def run(self) -> None:
        self.run_until("select from mend.incidents where target = 'council'")
        console.print("\n$ pg-mend status\n", style="bold")
        console.print(render_status(read_status(self.client, period="12 seconds")))
        sleep(2)
        console.print("\nSomeone repairs the PDF service.\n\n[bold]$ pg-mend redrive --incident 1\n")
        self.client.call("redrive", incident_id=1)
        self.run_until("select from mend.incidents where state = 'closed'")
        self.say("pg_mend", "the incident closed by itself", "green")

    def run_until(self, query: str) -> None:
        with Live(console=console, transient=True, auto_refresh=False) as live:
            while not self.conn.execute(query).rowcount:
                sleep(0.25)
                self.client.poll()
                for job in self.conn.execute(f"select * from jobs where {_RUNNABLE} order by id"):
                    self.work(job["id"], job["title"])
                for alert in self.client.claim("mend.alerts", 10):
                    self.say("alert", "to {target}: {message}".format(**alert.payload), "magenta")
                    self.client.complete(alert)
                jobs = table(
                    self.conn.execute(_JOBS).fetchall(),
                    "id title status attempts retry_in pg_mend:escalation",
                )
                live.update(Padding(jobs, (1, 2)), refresh=True)

    def work(self, job: int, title: str) -> None:
        error = self.errors[job].pop() if self.errors.get(job) else None
        state = "failed" if error else "completed"
        self.conn.execute("update jobs set status = %s, error = %s where id = %s", [state, error, job])
        self.say("worker", f"{title}: {error or state}", "red" if error else "green")
        self.client.poll()
        for task in self.client.view("dashboard", key=str(job)):
            wait = task["retry_at"] and (task["retry_at"] - task["failed_at"]).total_seconds()
            decision = f"retry in {wait:.0f} s" if wait else "no attempt left, so it is a dead letter"
            self.say("pg_mend", f"{task['class']}: {decision}", "yellow")

    def say(self, who: str, what: str, style: str) -> None:
        console.print(
            Text(f"{monotonic() - self.started:5.1f} s  {who:8} ", "dim").append(plain(what, style))
        )
