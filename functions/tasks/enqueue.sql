create or replace function mend.enqueue(
    queue text,
    payload jsonb default null,
    key text default null,
    run_at timestamptz default null,
    deadline interval default null,
    owner text default null,
    org text default null,
    site text default null,
    once_within interval default null
) returns bigint
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q record;
    id bigint;
begin
    -- The everyday case; see "The hot path" in docs/architecture.md.
    if num_nonnulls(key, run_at, deadline, owner, org, site, once_within) = 0 then
        select s.queue_id, s.org, s.site, case when s.notify then s.channel end as channel into q
        from mend._queue s
        where s.name = queue and s.door = 'tasks' and s.deadline is null and s.queue_id <> 0
            and mend._surely_may_work(s.org, s.site);

        if found then
            id := mend._insert_one(q.queue_id, q.org, q.site, mend._document(payload, 'payload'));
            if q.channel is not null then
                perform pg_notify(q.channel, '');
            end if;
            return id;
        end if;
    end if;

    return (mend._add_tasks(
        mend._queue_for(queue, 'worker', org, site), array[mend._document(payload, 'payload')],
        case when key is not null then array[key] end, run_at, deadline, owner, once_within))[1];
end;
$$;

comment on function mend.enqueue is
'Adds a task and returns its id. If `key` already has an open task, returns that one''s, or raises '
'`MN003` if it is a dead letter. With `once_within`, a task of that key which succeeded so recently is returned too. '
'`deadline` runs from when the task is first due. Role: worker.';
