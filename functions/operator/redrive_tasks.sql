create or replace function mend.redrive_tasks(
    task_ids bigint[] default null,
    incident_id bigint default null,
    queue text default null,
    canary integer default null,
    per_minute integer default null,
    dry_run boolean default false,
    class text default null,
    failed_after timestamptz default null,
    failed_before timestamptz default null,
    containing text default null,
    payload jsonb default null,
    reason text default null,
    all_orgs boolean default false,
    among bigint[] default null
) returns table (tasks bigint[], redrives bigint[])
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    ids bigint[] := mend._select_tasks(task_ids, incident_id, queue, all_orgs);
begin
    perform
        mend._require(canary >= 1, 'canary', canary, 'at least 1'),
        mend._require(per_minute >= 1, 'per_minute', per_minute, 'at least 1'),
        mend._require(payload is null or coalesce(cardinality(task_ids), 0) = 1, 'task_ids', task_ids::text,
            'exactly one task when a payload is given');
    if class is not null then
        -- A class whose rule is gone is still that of the tasks which it classed.
        perform mend._word(class, 'class', array(
            select unnest('{transient,timeout,unknown,rate_limited,auth,quota,permanent}'::text[])
            union
            select t.class from mend._task t where t.task_id = any (ids) and t.class is not null
            union
            select r.class from mend._rule r
            where mend._reaches((select mend._scopes('operator')), r.org, r.site)
            order by 1));
    end if;
    if among is not null then
        ids := array(select unnest(ids) intersect select unnest(among));
    end if;
    if not coalesce(dry_run, false) then
        perform mend._lock_tasks(ids);
    end if;

    ids := array(
        select t.task_id
        from mend._task t
        left join lateral (
            select * from mend._failure s where s.task_id = t.task_id and s.seq = t.failures limit 1
        ) f on true
        where t.task_id = any (ids) and mend._needs_a_person(t.state, t.verdict) and t.verdict <> 'in_doubt'
            and not exists (select from mend._redriven r where r.task_id = t.task_id and r.released_at is null)
            and (redrive_tasks.class is null or f.class = mend._fold(redrive_tasks.class))
            and (failed_after is null or f.failed_at >= failed_after)
            and (failed_before is null or f.failed_at < failed_before)
            and (containing is null or strpos(lower(f.message), lower(containing)) > 0)
    );
    perform mend._require_redrivable(q, payload is not null) from mend._queue q
    where q.queue_id = any (array(select distinct t.queue_id from mend._task t where t.task_id = any (ids)));
    if dry_run or ids = '{}' then
        return query select ids, array[]::bigint[];
        return;
    end if;

    perform mend._log_tasks('redrive', ids, reason, jsonb_build_object(
        'canary', canary, 'per_minute', per_minute,
        'former_payload', (
            select t.payload from mend._task t where redrive_tasks.payload is not null and t.task_id = ids[1]
        )));
    perform mend._describe(ids[1], mend._document(payload, 'payload'));
    return query select ids, mend._start_redrives(ids, canary, per_minute);
end;
$$;

comment on function mend.redrive_tasks is
'Does what `redrive` does, and returns one row with the ids of the `tasks` and of the `redrives` that it started. To '
'ask a person first, make a `dry_run` and then pass its tasks as `among`: none that has died since is taken. '
'Role: operator.';
