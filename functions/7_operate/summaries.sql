-- Counts and searches of tasks, for dashboards and the command. `summary`, `summaries` and `failure_counts` run with
-- the caller's rights, so the row policies limit what they count. `find_tasks` is a definer, and keeps to the caller's
-- scopes itself.

create or replace function mend.summary(queue text default null) returns table (
    waiting bigint,
    running bigint,
    dead bigint,
    escalated bigint,
    succeeded bigint,
    resolved bigint,
    wontfix bigint,
    by_target jsonb,
    recovering bigint,
    compensating bigint,
    cancelled bigint
)
language plpgsql as $$
begin
    return query
    select t.*
    from pg_catalog.jsonb_to_record(mend._add_up((select jsonb_agg(s) from mend.summaries(queue) s))) t (
        waiting bigint, running bigint, dead bigint, escalated bigint, succeeded bigint, resolved bigint,
        wontfix bigint, by_target jsonb, recovering bigint, compensating bigint, cancelled bigint);
end;
$$;

comment on function mend.summary is
'One row that counts the tasks of a queue, or of all but `mend.alerts`, by state. `escalated` counts '
'those that need a person, and `by_target` says with whom they are. Role: viewer.';

create or replace function mend.summaries(only_queue text default null) returns table (
    queue text,
    waiting bigint,
    running bigint,
    dead bigint,
    escalated bigint,
    succeeded bigint,
    resolved bigint,
    wontfix bigint,
    by_target jsonb,
    recovering bigint,
    compensating bigint,
    cancelled bigint
)
language plpgsql set plan_cache_mode = force_custom_plan as $$
declare
    ids constant bigint[] := mend._visible_queues(only_queue);
begin
    return query
    with states as (
        -- Each half has an index, so one queue is counted without reading the others.
        select t.queue_id, t.state, count(*) as tasks from mend._task t
        where t.queue_id = any (ids) and t.closed_at is null group by 1, 2
        union all
        select t.queue_id, t.state, count(*) from mend._task t
        where t.queue_id = any (ids) and t.closed_at is not null group by 1, 2
    ),
    counts as (
        select s.queue_id, jsonb_object_agg(s.state, s.tasks) as of from states s group by 1
    ),
    targets as (
        select t.queue_id, coalesce(i.target, 'owner') as target, count(*) as tasks
        from mend._task t
        left join mend._incident i on i.incident_id = t.incident_id
        where t.queue_id = any (ids) and t.closed_at is null and mend._needs_a_person(t.state, t.stop_reason)
        group by 1, 2
    ),
    escalations as (
        select e.queue_id, sum(e.tasks)::bigint as tasks, jsonb_object_agg(e.target, e.tasks) as by_target
        from targets e group by 1
    )
    select
        q.name::text, coalesce(n.waiting, 0), coalesce(n.running, 0), coalesce(n.dead, 0), coalesce(e.tasks, 0),
        coalesce(n.succeeded, 0), coalesce(n.resolved, 0), coalesce(n.wontfix, 0), coalesce(e.by_target, '{}'),
        coalesce(n.recovering, 0), coalesce(n.compensating, 0), coalesce(n.cancelled, 0)
    from mend._queue q
    left join counts c on c.queue_id = q.queue_id
    left join escalations e on e.queue_id = q.queue_id
    cross join pg_catalog.jsonb_to_record(coalesce(c.of, '{}')) n (
        waiting bigint, running bigint, dead bigint, succeeded bigint, resolved bigint, wontfix bigint,
        recovering bigint, compensating bigint, cancelled bigint)
    where q.queue_id = any (ids)
    order by q.name;
end;
$$;

comment on function mend.summaries is
'`summary` with a row for each queue, from one pass over the tasks. Role: viewer.';

create or replace function mend.failure_counts(
    queue text default null, period interval default '1 hour', buckets integer default 20
)
returns table (starts_at timestamptz, failures bigint)
language plpgsql set enable_seqscan = off set enable_sort = off set jit = off as $$
declare
    ids constant bigint[] := mend._visible_queues(queue);
    since constant timestamptz := mend.now() - mend._duration(coalesce(period, '0'), 'period', '1 second');
    width interval;
begin
    perform mend._require(coalesce(buckets between 1 and 1000, false), 'buckets', buckets, 'from 1 to 1000');
    width := mend._duration(period, 'period') / buckets;

    return query
    select since + width * (n - 1), (
        select count(*) from pg_catalog.unnest(ids) q (id)
        cross join lateral (
            select from mend._failure f
            where f.queue_id = q.id and f.failed_at > since + width * (n - 1)
                and f.failed_at <= case when n = buckets then 'infinity' else since + width * n end
            -- Only the index _failure_time gives this order.
            order by f.failed_at offset 0
        ) s)
    from pg_catalog.generate_series(1, buckets) n;
end;
$$;

comment on function mend.failure_counts is
'The failures of the last `period`, counted in equal buckets, oldest first. Role: viewer.';

-- Some arguments and columns have the same names, which only an SQL function allows.
create or replace function mend.find_tasks(
    queue text default null,
    key text default null,
    state text default null,
    org text default null,
    containing text default null,
    max_tasks integer default 50,
    before bigint default null,
    in_incident bigint default null
) returns table (
    task_id bigint, queue text, org text, site text, key text, state text, failures integer, run_at timestamptz,
    incident_id bigint, title text, payload jsonb, class text, message text, created_at timestamptz
)
language sql
security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off
as $$
    select
        t.task_id, (mend._queue_by_id(t.queue_id)).name, t.org, t.site, t.key, t.state, t.failures,
        case when t.state = 'waiting' then mend._due_at(t) end, nullif(t.incident_id, 0), t.title, t.payload, f.class,
        mend._headline(f.message, f.error_type), t.created_at
    from mend._find_tasks(
        find_tasks.queue, find_tasks.key, find_tasks.state, find_tasks.org, containing, max_tasks, before, in_incident
    ) as t
    left join lateral (
        select * from mend._failure as s where s.task_id = t.task_id and s.seq = t.failures limit 1
    ) as f on true
    order by t.task_id desc;
$$;

comment on function mend.find_tasks is
'The newest `max_tasks` tasks, open or closed, that match every filter, each with one line of its last error. '
'`containing` looks in the key, title, owner, payload and last error, in any case. An empty `org` means none. '
'For the next page, pass the last id as `before`. `in_incident` takes in the incident''s cause in all orgs. '
'It may read every task. Role: viewer.';

create or replace function mend.require_queue(queue text default null) returns void
language plpgsql as $$
begin
    perform mend._visible_queues(queue);
end;
$$;

comment on function mend.require_queue is
'Raises an error that suggests the nearest names, unless the caller can see the queue. Call it before filtering a '
'view by a name that a person typed, where a typo would give no rows. With null it checks only the role. Role: viewer.';

-- Adds up rows of mend.summaries, given as a JSON array, into one object with the columns of mend.summary.
create or replace function mend._add_up(summaries jsonb) returns jsonb
language sql stable as $$
    select
        jsonb_object_agg(c.name, (
            select coalesce(sum((s.summary ->> c.name)::bigint), 0) from jsonb_array_elements(summaries) as s (summary)
        )) || jsonb_build_object('by_target', (
            select coalesce(jsonb_object_agg(e.target, e.tasks), '{}')
            from (
                select t.key as target, sum(t.value::bigint) as tasks
                from jsonb_array_elements(summaries) as s (summary)
                cross join jsonb_each(s.summary -> 'by_target') as t
                group by t.key
            ) as e
        ))
    from unnest(
        '{waiting,running,dead,escalated,succeeded,resolved,wontfix,recovering,compensating,cancelled}'::text[]
    ) as c (name);
$$;

-- The search behind find_tasks. It is planned for each call, so that the filters left null drop out of the plan.
create or replace function mend._find_tasks(
    queue text, of_key text, in_state text, of_org text, containing text, max_rows integer, below bigint,
    incident bigint
) returns setof mend._task
language plpgsql set plan_cache_mode = force_custom_plan as $$
declare
    queues constant bigint[] := mend._visible_queues(queue);
    scopes constant text[] := mend._scopes('viewer');
    wanted constant text := mend._word(
        in_state, 'state', '{waiting,running,recovering,compensating,dead,succeeded,resolved,wontfix,cancelled}');
    sought constant text := lower(containing);
    keyed constant bigint[] := array(select k.task_id from mend._task_key k where k.key = mend._indexable(of_key));
begin
    perform mend._require(max_rows >= 1, 'max_tasks', max_rows, 'at least 1');
    return query
    select t.* from mend._task t
    where t.queue_id = any (queues) and ('' = any (scopes) or mend._covers(scopes, t.org, t.site))
        and (of_key is null or t.key = of_key and t.task_id = any (keyed))
        and (of_org is null or t.org = of_org or of_org = '' and t.org is null)
        and (wanted is null or t.state = wanted and (not mend._is_open(wanted) or t.closed_at is null))
        and (sought is null or strpos(lower(concat_ws(e'\n', t.key, t.title, t.owner, t.payload)), sought) > 0
            or t.failures > 0 and exists (
                select from mend._failure f
                where f.task_id = t.task_id and f.seq = t.failures
                    and strpos(lower(concat_ws(': ', f.error_type, f.message)), sought) > 0
                offset 0))
        and (below is null or t.task_id < below)
        and (incident is null or t.task_id = any (array(
            select m.task_id from mend._same_cause(incident) i
            cross join lateral mend._members_of(i, scopes) m (task_id)
            where (below is null or m.task_id < below) and (i.incident_id = incident
                or (select x.closed_at is null from mend._incident x where x.incident_id = incident))
            order by 1 desc
            limit case when num_nonnulls(queue, of_key, of_org, wanted, sought) = 0 then max_rows end)))
    order by t.task_id desc
    limit max_rows;
end;
$$;

-- The id of the queue named or, with null, of every queue that the caller can see but `mend.alerts`.
create or replace function mend._visible_queues(queue text) returns bigint[]
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
begin
    return array(select q.queue_id from mend._queues_to_read(queue, mend._require_scopes('viewer')) q);
end;
$$;
