-- Defines the states of a task, the legal changes between them, and what can be read from a task's row. An open task is
-- waiting, running, recovering, compensating or dead; a closed one is succeeded, resolved, wontfix or cancelled. Only
-- the functions of this folder change `state`, and mend._violations names the one that makes each change.

-- Returns the rules that a task's row breaks, given its state before the write (null for a new task). The test database
-- runs this after every write. The rules are not constraints in production, where just three of them cost a tenth of
-- the throughput.
create or replace function mend._violations(t mend._task, former_state text) returns setof text
language plpgsql stable as $$
declare
    is_open constant boolean := mend._is_open(t.state);
    is_active constant boolean := t.state in ('waiting', 'running');
begin
    if former_state is distinct from t.state then
        return query
        select format('%s may not become %s', coalesce(former_state, 'a new task'), t.state)
        where not exists (
            select from (values
                -- From, to, and the function of this folder that does it.
                ('{new}', '{waiting}', '_insert_tasks, _insert_one, _insert_rows'),
                ('{new}', '{running}', '_insert_leased'),
                ('{waiting}', '{running}', '_lease, _lease_due, _await_rows'),
                ('{running}', '{waiting}', '_record, _record_one, _retry_plain, _defer'),
                ('{waiting,running,recovering}', '{dead}', '_record'),
                ('{waiting,running,recovering,compensating}', '{dead}', '_set_dead'),
                ('{waiting,dead}', '{recovering}', '_await_child'),
                ('{waiting,running,recovering,dead}', '{compensating}', '_await_child'),
                ('{recovering}', '{waiting}', '_resume'),
                ('{recovering,dead}', '{waiting}', '_start_afresh, _unrecord'),
                ('{running}', '{succeeded}', '_complete_one, _complete_plain'),
                ('{waiting,running,recovering,dead}', '{succeeded,resolved,cancelled}', '_set_closed'),
                ('{waiting,running,dead}', '{wontfix}', '_set_closed'),
                ('{compensating}', '{cancelled}', '_set_closed'),
                ('{resolved,wontfix}', '{dead}', '_unclose')
            ) legal (from_states, to_states, made_by)
            where coalesce(former_state, 'new') = any (from_states::text[]) and t.state = any (to_states::text[])
        );
    end if;

    return query
    select r.rule from (values
        ('only a closed task has closed_at', is_open = (t.closed_at is null)),
        ('an open task has a time only if it waits or runs', not is_open or is_active = (t.run_at is not null)),
        ('only a running task has a lease', t.token is null or (t.state = 'running' and t.lease is not null)),
        ('only an active task can probe or go stale', is_active or num_nonnulls(t.probing, t.stale_at) = 0),
        ('only an open task has a deadline', is_open or t.deadline_at is null),
        ('a warning is of a deadline', t.warn_at is null or t.deadline_at is not null),
        ('a task that is not retried says why', is_active or not is_open or t.stop_reason is not null),
        ('a task that is retried has not been given up', not is_active or t.stop_reason in ('needs_help', 'cancelled')),
        ('a task in a wait list knows when it was due', not mend._is_blocked(t) or t.due_since is not null),
        ('no count is negative', least(t.attempt, t.free_failures, t.failures, t.checkpoints) >= 0),
        ('an open task is the latest of its key', not is_open or t.key is null
            or t.task_id is not distinct from mend._task_of_key(t.queue_id, t.org, t.key)),
        ('an incident lists its open tasks, and no others', t.incident_id is null
            or is_open = (mend._incident_entry(t.incident_id, t.task_id) is not null))
    ) r (rule, holds)
    where not r.holds;
end;
$$;

-- The same test as `closed_at is null`, for use in a lookup by id. That condition matches the predicate of the index
-- _task_due, and the planner might then read the whole of that index in place of the primary key.
create or replace function mend._is_open(state text) returns boolean
language sql immutable as $$
    select state not in ('succeeded', 'resolved', 'wontfix', 'cancelled');
$$;

-- The ctid of a task's row in mend._incident_task. A join in its place could be planned to read all of the incident's
-- rows. See "Planner idioms" in docs/CONTRIBUTING.md.
create or replace function mend._incident_entry(incident bigint, id bigint) returns tid
language plpgsql stable as $$
begin
    return (select m.ctid from mend._incident_task m where m.incident_id = incident and m.task_id = id);
end;
$$;

-- When the watchdog must next check a task: the earliest of its lease's end (or, with no lease, the end of its
-- max_age), its deadline warning and its deadline. This must stay the same expression as the index _task_alarm.
create or replace function mend._alarm_at(t mend._task) returns timestamptz
language sql immutable as $$
    select least(case when t.token is null then t.stale_at else t.run_at end, t.warn_at, t.deadline_at);
$$;

-- When a task is or was due, even while it is blocked.
create or replace function mend._due_at(t mend._task) returns timestamptz
language sql immutable as $$
    select case when mend._is_blocked(t) then t.due_since else t.run_at end;
$$;

-- Whether a task is on a gate's wait list.
create or replace function mend._is_blocked(t mend._task) returns boolean
language sql immutable as $$
    select t.state = 'waiting' and t.run_at = 'infinity';
$$;

-- Whether a task whose `run_at` has come must be expired and not leased: its lease, deadline or max_age has run out.
create or replace function mend._is_overdue(
    state text, stale_at timestamptz, deadline_at timestamptz, now timestamptz
)
returns boolean
language sql immutable as $$
    select state = 'running' or coalesce(least(stale_at, deadline_at) <= now, false);
$$;

create or replace function mend._last_failure(t mend._task) returns mend._failure
language plpgsql stable as $$
begin
    return (select f from mend._failure f where f.task_id = t.task_id and f.seq = t.failures);
end;
$$;

-- A task's escalation level: 0 after its first failure, 1 while it is retried, and its incident's level, from 2, once
-- it needs a person. `class` is null after a redrive, which therefore does not count as a first failure.
create or replace function mend._level(
    state text, stop_reason text, class text, failures integer, incident_level integer
)
returns integer
language sql immutable as $$
    select case
        when mend._needs_a_person(state, stop_reason) then coalesce(incident_level, 2)
        when state = 'waiting' and failures = 1 and class is not null then 0
        else 1
    end;
$$;

-- True for a dead letter, and for a task that goes on retrying while its incident asks for a person.
create or replace function mend._needs_a_person(state text, stop_reason text) returns boolean
language sql immutable as $$
    select state = 'dead' or (state = 'waiting' and stop_reason is not distinct from 'needs_help');
$$;

-- The open tasks of an incident.
create or replace function mend._tasks_in(incident bigint) returns setof mend._task
language sql stable as $$
    select t.* from mend._incident_task as m
    cross join lateral (select * from mend._task as s where s.task_id = m.task_id offset 0) as t
    where m.incident_id = incident;
$$;
