-- The calls and the view for redrives, which run dead letters again. `redrive_tasks` selects the tasks, and
-- redrive_release.sql lets them go. For the planner idioms, see "Planner idioms" in docs/CONTRIBUTING.md.

create or replace function mend.redrive(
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
    all_orgs boolean default false
) returns integer
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
begin
    return (
        select cardinality(r.tasks) from mend.redrive_tasks(
            task_ids, incident_id, queue, canary, per_minute, dry_run, class, failed_after, failed_before, containing,
            payload, reason, all_orgs) r);
end;
$$;

comment on function mend.redrive is
'Runs dead letters again, and tasks waiting on `auth` or `quota` now, with their attempts, deadline, '
'recovery and cooldown afresh. Returns how many. Select by ids, incident or queue, and filter by the last '
'failure''s `class`, time or text. With `canary` n, the rest follow once n have succeeded, and stay dead '
'if one fails. `per_minute` paces them. `payload` replaces that of a single task. `all_orgs` includes the '
'incident''s cause in your other orgs. Role: operator.';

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
        -- A class is also accepted if one of the tasks has it, since the rule that gave it may have been removed.
        perform mend._word(class, 'class', array(
            select unnest('{transient,timeout,unknown,rate_limited,auth,quota,permanent}'::text[])
            union
            select t.class from mend._task t where t.task_id = any (ids) and t.class is not null
            union
            select r.class from mend._rule r
            where mend._overlaps((select mend._scopes('operator')), r.org, r.site)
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
        where t.task_id = any (ids) and mend._can_be_redriven(t)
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

create or replace function mend.cancel_redrive(redrive_id bigint, reason text default null) returns integer
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r mend._redrive;
begin
    select * into r from mend._redrive s where s.redrive_id = cancel_redrive.redrive_id;
    perform mend._authorize('operator', 'redrive ' || coalesce(redrive_id::text, 'NULL'), found, r.org, r.site);

    select * into r from mend._redrive s where s.redrive_id = r.redrive_id and s.state = 'releasing' for update;
    if not found then
        return 0;
    end if;

    perform mend._log(
        'cancel_redrive', (mend._queue_by_id(r.queue_id)).name, (r.org, r.site), reason,
        jsonb_build_object('redrive_id', redrive_id));
    -- An outage would otherwise get another canary in minutes. By the end of this wait its tasks are too old for one.
    update mend._redrive s set next_wait = r.within where s.redrive_id = r.redrive_id and r.fingerprint is not null;
    return mend._end_redrive(r, 'cancelled');
end;
$$;

comment on function mend.cancel_redrive is
'Stops a redrive from releasing more, and returns how many tasks it leaves dead. Role: operator.';

create or replace view mend.redrives with (security_invoker = true) as
select
    r.redrive_id,
    q.name as queue,
    r.org,
    r.site,
    r.state,
    r.canary,
    r.per_minute,
    progress.tasks + r.withheld as tasks,
    progress.released,
    progress.succeeded,
    progress.failed,
    r.started_at,
    r.started_by
from mend._redrive as r
inner join mend._queue as q on r.queue_id = q.queue_id
cross join lateral (
    select
        count(*) as tasks,
        count(d.released_at) as released,
        count(*) filter (where d.released_at is not null and t.state = 'succeeded') as succeeded,
        count(*) filter (where t.failures > d.failures and t.state <> 'succeeded') as failed
    from mend._redriven as d
    left join mend._task as t on d.task_id = t.task_id
    where d.redrive_id = r.redrive_id
) as progress;

comment on view mend.redrives is 'The progress of each redrive.';
comment on column mend.redrives.redrive_id is 'The redrive.';
comment on column mend.redrives.queue is 'The name of the queue.';
comment on column mend.redrives.org is 'The organization, if any.';
comment on column mend.redrives.site is 'The site, if any.';
comment on column mend.redrives.state is
'`releasing`, then `released`, `halted` (a canary failed, or an outage came back) or `cancelled`.';
comment on column mend.redrives.canary is 'How many must succeed before the rest follow.';
comment on column mend.redrives.per_minute is 'How many it releases a minute.';
comment on column mend.redrives.tasks is 'How many it took on.';
comment on column mend.redrives.released is 'How many it has made due.';
comment on column mend.redrives.succeeded is 'How many of those have succeeded.';
comment on column mend.redrives.failed is 'How many have failed again and not succeeded since.';
comment on column mend.redrives.started_at is 'When it started.';
comment on column mend.redrives.started_by is 'Who started it.';

-- The row policy cannot show a tenant a wider redrive, whose row tells of other tenants' work.
create or replace function mend.redrive_progress(redrive_ids bigint[]) returns table (
    redrive_id bigint, queue text, org text, site text, state text, canary integer, per_minute integer, tasks bigint,
    released bigint, succeeded bigint, failed bigint, started_at timestamptz, started_by text
)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._require_scopes('viewer');
begin
    return query
    select r.redrive_id, (mend._queue_by_id(r.queue_id)).name, r.org, r.site, r.state, r.canary, r.per_minute,
        p.tasks + case when mend._covers(scopes, r.org, r.site) then r.withheld else 0 end,
        p.released, p.succeeded, p.failed, r.started_at, r.started_by
    from mend._redrive r
    cross join lateral (
        select count(*) as tasks, count(d.released_at) as released,
            count(*) filter (where d.released_at is not null and t.state = 'succeeded') as succeeded,
            count(*) filter (where t.failures > d.failures and t.state <> 'succeeded') as failed
        from mend._redriven d
        left join lateral (select * from mend._task s where s.task_id = d.task_id offset 0) t on true
        where d.redrive_id = r.redrive_id and ('' = any (scopes) or mend._covers(scopes, d.org, d.site))
    ) p
    where r.redrive_id = any (redrive_ids) and (p.tasks > 0 or mend._covers(scopes, r.org, r.site))
    order by r.redrive_id desc;
end;
$$;

comment on function mend.redrive_progress is
'These rows of `redrives`, newest first. Unlike the view, it has a redrive that is wider than the caller''s orgs and '
'sites, counted in the caller''s tasks alone. Role: viewer.';

-- Refuses a redrive that could have no effect: in a table that is only observed, or with a payload for a table's row.
create or replace function mend._require_redrivable(q mend._queue, has_payload boolean) returns void
language plpgsql stable as $$
begin
    if exists (select from mend._watch w where w.queue_id = q.queue_id and not w.retry) then
        perform mend._wrong_state(
            format('queue %L only observes its table, and never writes to it', q.name),
            'Run those jobs again with your job system''s own tools, or close them with mend.resolve.');
    elsif has_payload and exists (select from mend._source s where s.queue_id = q.queue_id) then
        perform mend._wrong_state(
            format('the work of queue %L is in the rows of a table, so a payload would change nothing', q.name),
            'Correct the row itself, and then redrive without a payload.');
    end if;
end;
$$;

-- Whether a task needs a person, is no placeholder, and is not already waiting for a redrive to release it.
create or replace function mend._can_be_redriven(t mend._task) returns boolean
language plpgsql stable as $$
begin
    return mend._needs_a_person(t.state, t.stop_reason) and t.stop_reason <> 'in_doubt'
        and not exists (select from mend._redriven r where r.task_id = t.task_id and r.released_at is null);
end;
$$;
