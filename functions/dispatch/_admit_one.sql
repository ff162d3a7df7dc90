-- mend._admit for the everyday claim of one task, when all that stands before the queue is its one retry budget.
-- It gives none if the longest due task needs the watchdog, or is a retry past the budget.
create or replace function mend._admit_one(queue bigint, since timestamptz) returns bigint[]
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    t record;
begin
    select s.task_id, s.failing_since, mend._is_overdue(s.state, s.stale_at, s.deadline_at, moment) as is_overdue
    into t
    from mend._task s
    where s.queue_id = queue and s.closed_at is null and s.run_at between since and moment
    order by s.run_at, s.task_id
    limit 1
    for update skip locked;

    return case
        when not t.is_overdue and (t.failing_since is null or mend._take_retry(queue)) then array[t.task_id]
    end;
end;
$$;
