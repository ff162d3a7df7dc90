-- The life of a task: the changes of state that are legal, and what is true of its row throughout.
-- Returns the rules that a row breaks, given its state before; null for a new task.
--
-- The test database runs this after every write. As constraints, three of these cost a tenth of the throughput.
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
                ('{running}', '{waiting}', '_record, _record_one, _put_off'),
                ('{waiting,running,recovering}', '{dead}', '_record'),
                ('{waiting,running,recovering,compensating}', '{dead}', '_mark_dead'),
                ('{waiting,dead}', '{recovering}', '_await_child'),
                ('{waiting,running,recovering,dead}', '{compensating}', '_await_child'),
                ('{recovering}', '{waiting}', '_resume'),
                ('{recovering,dead}', '{waiting}', '_start_afresh, _unrecord'),
                ('{running}', '{succeeded}', '_complete_one'),
                ('{waiting,running,recovering,dead}', '{succeeded,resolved,cancelled}', '_mark_closed'),
                ('{waiting,running,dead}', '{wontfix}', '_mark_closed'),
                ('{compensating}', '{cancelled}', '_mark_closed')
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
        ('a task that is not retried says why', is_active or not is_open or t.verdict is not null),
        ('a task that is retried has not been given up', not is_active or t.verdict in ('held', 'cancelled')),
        ('a task in a line knows when it was due', not mend._is_parked(t) or t.due_since is not null),
        ('no count is negative', least(t.attempt, t.free_failures, t.failures, t.checkpoints) >= 0),
        ('an open task is the latest of its key', not is_open or t.key is null
            or t.task_id is not distinct from mend._task_of_key(t.queue_id, t.org, t.key)),
        ('an incident lists its open tasks, and no others', t.incident_id is null
            or is_open = (mend._membership(t.incident_id, t.task_id) is not null))
    ) r (rule, holds)
    where not r.holds;
end;
$$;
