-- Makes tasks in the queue, org and site of `q`, and returns their ids. One whose key is open is left out.
create or replace function mend._insert_tasks(
    q mend._queue,
    payloads jsonb[],
    keys text[] default null,
    due_at timestamptz default null,
    time_allowed interval default null,
    task_owner text default null,
    parent bigint default null
) returns bigint[]
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    due constant timestamptz := coalesce(due_at, moment);
    allowed constant interval := coalesce(time_allowed, q.deadline);
    starts_at constant timestamptz := greatest(due, moment);
    ids bigint[];
begin
    with made as (
        insert into mend._task (
            queue_id, org, site, key, payload, owner, parent_id,
            created_at, run_at, deadline, deadline_at, warn_at, stale_at)
        select
            q.queue_id, q.org, q.site, u.key, u.payload, task_owner, parent, moment, due,
            allowed, starts_at + allowed, starts_at + allowed * 0.8,
            case when q.queue_id = 0 then due + interval '72 hours' end
        from unnest(payloads, keys) u (payload, key)
        on conflict (key, coalesce(org, ''), queue_id) where key is not null and closed_at is null do nothing
        returning task_id
    )
    select coalesce(array_agg(task_id), '{}') into ids from made;
    return ids;
end;
$$;
