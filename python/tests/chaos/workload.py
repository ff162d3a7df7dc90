"""The tables, queues and tasks of a run."""

from typing import NamedTuple

# The tasks of one batch. Orders are enqueued and have steps, jobs are attached, stories are swept, mails are
# watched, calls are limited, and approvals sleep and wait for a signal.
BATCH = {"orders": 12, "jobs": 6, "stories": 6, "mails": 8, "calls": 4, "approvals": 4}
# Besides those, each batch has any number of events, which are claimed and reported many at a time.
QUEUES = [*BATCH, "events"]
SINGLES = sum(BATCH.values())
JOB_TABLES = ["jobs", "mails"]

STEPS = ["reserve", "charge", "ship"]
UNDO_ORDER = ["charge", "reserve"]
JOB_ATTEMPTS = 3
CONCURRENCY, RATE = 12, 25
# In seconds. Nothing that is compared is pruned, since retention is left at its 30 days.
LEASE, PERIOD, SLEEP, TIMEOUT = 2, 0.2, 0.2, 0.3

SCHEMA = f"""
create table batches (batch integer primary key, tries integer not null default 1);

select mend.create_queue(q, lease => '{LEASE} s') from unnest('{{orders,undo,stories,events}}'::text[]) q;
select mend.set_policy(q, max_attempts => 1000, backoff => 'fixed', delay => '50 ms')
from unnest('{{orders,undo,events}}'::text[]) q;
select mend.set_compensation('orders', 'reserve', 'undo'), mend.set_compensation('orders', 'charge', 'undo');
select mend.set_breaker('orders', open_for => '100 ms');
select mend.set_retry_budget('orders', min_per_minute => 5000);

create table jobs (
    id integer primary key,
    status text not null default 'pending',
    tries integer not null default 0,
    edits integer not null default 0,
    error text,
    tried_at timestamptz
);
create index on jobs (id) where status = 'pending';
create index on jobs (tried_at) where status = 'failed';
create table mails (like jobs including all);
select mend.attach('jobs', 'jobs', error_column => 'error');
select mend.set_policy('jobs', max_attempts => {JOB_ATTEMPTS}, delay => '50 ms');

create table stories (id integer primary key, summary text, tried_at timestamptz);
create index on stories (id) where summary is null;
create view unsummarized as select * from stories where summary is null;
select mend.create_sweep('stories', 'unsummarized', max_attempts => 1000, attempted_at_column => 'tried_at');
select mend.set_policy('stories', class => c, delay => '50 ms')
from unnest('{{transient,timeout}}'::text[]) c;

select mend.watch(
    'mails', 'mails', failed_when => $$status = 'failed'$$, done_when => $$status = 'completed'$$,
    failed_since => 'tried_at', error_from => 'error', retry_set => $$status = 'pending'$$);
select mend.set_policy('mails', max_attempts => {JOB_ATTEMPTS}, delay => '50 ms');

select mend.create_queue(q, lease => '{LEASE} s') from unnest('{{calls,approvals}}'::text[]) q;
select mend.set_policy(q, max_attempts => 1000, backoff => 'fixed', delay => '50 ms')
from unnest('{{calls,approvals}}'::text[]) q;
select mend.set_limit('calls', concurrency => {CONCURRENCY}, rate => {RATE}, period => '{PERIOD} s');

create table requests (id integer primary key, is_answered boolean not null default false);
create index on requests (id) where not is_answered;
"""

IS_SETTLED = """
select not exists (select from jobs where status = 'pending')
    and not exists (select from mails where status = 'pending')
    and not exists (select from unsummarized)
    and not exists (
        select from mend.tasks where closed_at is null and state <> 'dead' and queue <> 'mend.alerts')
    and (select count(*) from mails where status = 'failed')
        = (select count(*) from mend.tasks where queue = 'mails' and state = 'dead')
"""


def is_doomed(queue: str, key: str) -> bool:
    """One order in ten fails for good at its last step, and one job or mail in ten fails every time."""
    return queue in ("orders", *JOB_TABLES) and int(key) % 10 == 0


def is_unanswered(key: str) -> bool:
    """One approval in ten gets no signal, and times out."""
    return int(key) % 10 == 9


class Workload(NamedTuple):
    batches: int
    events: int

    @property
    def tasks(self) -> int:
        return self.batches * (SINGLES + self.events)

    def keys(self, queue: str, batch: int | None = None) -> range:
        """Of one batch, or of them all."""
        first, end = (0, self.batches) if batch is None else (batch, batch + 1)
        size = self.events if queue == "events" else BATCH[queue]
        return range(first * size, end * size)
