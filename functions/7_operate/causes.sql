-- The history of failures, added up by cause. A cause is a fingerprint: what is left of an error when its ids and other
-- varying parts are taken out. The poller saves fingerprints some time after the failures, so a reader works out those
-- that are still missing. `causes` is the public call, and advise_retries.sql uses the helpers too.

-- Each queue is planned afresh, since the best way to read a history depends on its size.
create or replace function mend.causes(queue text default null, since timestamptz default null)
returns setof mend.cause
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_custom_plan set jit = off set work_mem = '64MB'
as $$
declare
    scopes constant text[] := mend._require_scopes('viewer');
    q mend._queue;
begin
    for q in select * from mend._queues_to_read(queue, scopes) loop
        return query
        with by_task as (
            select h.fingerprint, h.task_id, count(*) as failures, min(h.failed_at) as first_at,
                max(h.failed_at) as last_at
            from (
                select f.task_id, f.failed_at, f.fingerprint from mend._failure f
                where f.queue_id = q.queue_id and f.fingerprint is not null and (since is null or f.failed_at >= since)
                    and ('' = any (scopes) or mend._covers(scopes, f.org, f.site))
                union all
                select u.task_id, u.failed_at, u.fingerprint
                from mend._unfingerprinted_failures(q.queue_id, scopes, coalesce(since, '-infinity')) u
            ) h
            group by h.task_id, h.fingerprint
        ),
        by_cause as (
            select b.fingerprint collate "C" as fingerprint, count(*) as tasks,
                count(distinct t.org collate "C") as orgs, sum(b.failures)::bigint as failures,
                count(*) filter (where t.state = 'succeeded') as recovered,
                percentile_disc(0.5) within group (order by t.closed_at - b.first_at)
                    filter (where t.state = 'succeeded') as recovered_after,
                min(b.first_at) as first_at, max(b.last_at) as last_at, max(b.task_id) as newest
            from by_task b join mend._task t on t.task_id = b.task_id and t.failures > 0
            group by 1
        )
        select q.name, c.fingerprint collate "default", mend._cause_in_words(f), f.class, c.tasks,
            c.orgs, c.failures, c.recovered, c.recovered_after, c.first_at, c.last_at
        from by_cause c, mend._failure_of_cause(c.newest, c.fingerprint collate "default") f
        order by c.tasks desc, c.failures desc, c.fingerprint;
    end loop;
end;
$$;

comment on function mend.causes is
'A row for each cause in the history of a queue, or of every queue, with those that hit most tasks first. '
'With `since`, only failures from then on count. Role: viewer.';

-- The failures whose fingerprints the poller has yet to save, each with its fingerprint. That is costly, so it is
-- worked out once for each distinct text. Without `rows 1` the planner would expect 1,000 rows, and have a caller read
-- all tasks once for each queue.
create or replace function mend._unfingerprinted_failures(queue bigint, scopes text[], since timestamptz)
returns table (task_id bigint, failed_at timestamptz, fingerprint text)
language plpgsql stable rows 1 as $$
begin
    return query
    with texts as materialized (
        select mend.fingerprint(f.message, f.error_type, f.code, f.http_status) as cause,
            array_agg(f.task_id) as task_ids, array_agg(f.failed_at) as times
        from mend._failure f
        where f.queue_id = queue and f.fingerprint is null and f.failed_at >= since
            and mend._covers(scopes, f.org, f.site)
        group by f.message, f.error_type, f.code, f.http_status
    )
    select u.*, x.cause from texts x, unnest(x.task_ids, x.times) u;
end;
$$;

-- One line that names the cause of a failure, from whatever was reported of it.
create or replace function mend._cause_in_words(f mend._failure) returns text
language sql immutable as $$
    select coalesce(
        mend._headline(f.message, f.error_type), 'HTTP ' || f.http_status, f.code, '(no message)');
$$;

-- A task's last failure with this fingerprint.
create or replace function mend._failure_of_cause(id bigint, cause text) returns mend._failure
language plpgsql stable as $$
begin
    return (
        select f from mend._failure f
        where f.task_id = id
            and coalesce(f.fingerprint, mend.fingerprint(f.message, f.error_type, f.code, f.http_status)) = cause
        order by f.seq desc
        limit 1);
end;
$$;
