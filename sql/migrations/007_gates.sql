-- Gates: whatever can keep a due task from starting. docs/architecture.md says how they work.

alter table mend._queue
add column has_limits boolean not null default false,
-- It has gates, or tasks that wait at one. A snapshot from before the upgrade reads this first default.
add column has_gates boolean not null default true;
alter table mend._queue alter column has_gates set default false;

-- Limits. As with breakers, those that give one name share one.
create table mend._limit (
    limit_id bigint primary key default nextval('mend._meter_id'),
    org text,
    site text,
    scope text not null,
    name text not null,
    per text,
    concurrency integer,
    rate integer,
    period interval not null default '1 second',
    unique (name, scope)
);

-- Puts a queue, or one of its steps, under a limit.
create table mend._limited (
    queue_id bigint not null references mend._queue on delete cascade,
    org text,
    site text,
    scope text not null,
    step text,
    limit_id bigint not null references mend._limit,
    unique nulls not distinct (queue_id, scope, step, limit_id)
);
alter table mend._limited replica identity full;

-- A limit's use by everyone or, with `per`, by one org, site or step. Those who start work take turns at this row.
create table mend._meter (
    limit_id bigint not null references mend._limit on delete cascade,
    part text not null,
    started bigint not null default 0,
    -- The tasks that were let through, and the step of each. One has its slot only while it is still running that.
    task_ids bigint[] not null default '{}',
    steps text[] not null default '{}',
    primary key (limit_id, part)
);

-- When a meter's recent starts were made. `place` is how many there had been before.
create table mend._start (
    limit_id bigint not null references mend._limit on delete cascade,
    part text not null,
    started_at timestamptz not null,
    place bigint not null,
    primary key (limit_id, part, started_at, place)
);

alter table mend._breaker add column per text;

-- An outage, from its first hold until its slow start is over.
alter table mend._circuit
add column site text,
add column step text,
-- Starts that successes have earned. With none, only probes go.
add column credit integer not null default 0,
add column probes_sent integer not null default 0,
-- Failures in a row, and how long the next hold will be; null for the breaker's open_for.
add column streak integer not null default 0,
add column next_hold interval,
add column has_answered boolean not null default false,
add column has_relapsed boolean not null default false,
add column troubled_at timestamptz,
-- Whether its opening has been alerted, and its closing not yet.
add column is_announced boolean not null default false,
-- Tasks that failed as `unknown` twice though others succeed. Null once one such task has recovered.
add column suspects integer default 0,
-- What a provider's Retry-After has taught: how many starts it allows in a cycle, and how this cycle is going.
add column ceiling integer,
add column cycle interval,
add column cycle_at timestamptz,
add column cycle_starts integer not null default 0,
add column cycle_successes integer not null default 0;
update mend._circuit set is_announced = forced is distinct from 'closed', troubled_at = opened_at;
drop index mend._circuit_lane;
create unique index _circuit_lane
on mend._circuit (breaker_id, coalesce(org, ''), coalesce(site, ''), coalesce(step, ''));

-- Outcomes that a circuit has yet to hear. They are only ever added, so reporting one waits for nobody.
create table mend._echo (
    echo_id bigint generated always as identity,
    circuit_id bigint not null,
    heard_at timestamptz not null,
    calls integer not null,
    -- Null for successes.
    class text,
    retry_after interval,
    -- The task's previous failure was `unknown`.
    was_suspect boolean not null,
    -- The circuit let it through.
    was_admitted boolean not null,
    -- The work went back to a table, so a round of the slow start takes a whole poll.
    is_polled boolean not null,
    -- A run chose it, which takes new rows in the order of their source.
    is_in_order boolean not null,
    primary key (circuit_id, echo_id)
);

-- One gate, as it stands before some task. `kind` is pause, circuit, limit or budget. `id` is that of the circuit or
-- limit, or else of the queue. `part` is the scope of a pause or budget, or the part of a limit.
create type mend._gate as (
    kind text,
    id bigint,
    part text,
    step text,
    -- It stands before every task of the queue.
    is_wide boolean
);

-- How many may start at a gate. If that is fewer than wanted, `opens_at` is the first time worth asking again.
create type mend._room as (
    slots integer,
    opens_at timestamptz,
    is_probing boolean,
    gate mend._gate
);

-- Due tasks that a gate has turned away wait in a line, where claims do not have to step over them.
-- A gate can have several lines, so that nobody has to wait for one.
create table mend._line (
    line_id bigint generated always as identity primary key,
    queue_id bigint not null references mend._queue on delete cascade,
    gate mend._gate not null,
    look_at timestamptz not null
);
create index _line_due on mend._line (queue_id, look_at);
create index _line_of_gate on mend._line (((gate).id), ((gate).part));

create table mend._parked (
    line_id bigint not null,
    due_since timestamptz not null,
    task_id bigint not null,
    primary key (line_id, due_since, task_id)
);

-- While a task is in a line its run_at is infinite, and this is when it came due.
alter table mend._task add column due_since timestamptz;

alter table mend._tally drop column reserved, drop column generation;
drop type mend._hold cascade;
alter type mend._call add attribute retry_after interval, add attribute was_suspect boolean;

-- When a run that a gate has stopped may get items again.
alter table mend._run add column resumes_at timestamptz;
