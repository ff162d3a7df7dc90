-- New tasks, waiting, in the queue, org and site of `q`. Returns their ids.
-- With a key there is one payload, and no task is made if the key has an open one.
create or replace function mend._insert_tasks(
    q mend._queue,
    payloads jsonb[],
    for_key text default null,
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
    unwanted_at timestamptz;
    id bigint;
    ids bigint[];
begin
    if for_key is not null then
        select k.task_id into id from mend._take_keys(q, array[for_key]) k;
        if not found then
            return array[]::bigint[];
        end if;
    end if;
    -- An alert goes stale even if it never fails.
    if q.queue_id = 0 then
        unwanted_at := due + (mend._policy_for(q, null, null, q.org, q.site)).max_age;
    end if;

    with made as (
        insert into mend._task (
            task_id, queue_id, org, site, key, payload, owner, parent_id,
            created_at, run_at, deadline, deadline_at, warn_at, stale_at)
        overriding system value
        select
            coalesce(id, nextval('mend._task_task_id_seq')), q.queue_id, q.org, q.site, for_key, u.payload, task_owner,
            parent, moment, due, allowed, starts_at + allowed, starts_at + allowed * 0.8, unwanted_at
        from unnest(payloads) u (payload)
        returning task_id
    )
    select coalesce(array_agg(task_id), '{}') into ids from made;
    return ids;
end;
$$;
