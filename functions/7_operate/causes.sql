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
                from mend._unread_failures(q.queue_id, scopes, coalesce(since, '-infinity')) u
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

-- The failures whose fingerprints the poller has yet to save, with each distinct text read once.
-- The default guess of 1,000 rows would have a caller read all tasks, once for each queue.
create or replace function mend._unread_failures(queue bigint, scopes text[], since timestamptz)
returns table (task_id bigint, org text, failed_at timestamptz, fingerprint text)
language plpgsql stable rows 1 as $$
begin
    return query
    with texts as materialized (
        select mend.fingerprint(f.message, f.error_type, f.code, f.http_status) as cause,
            array_agg(f.task_id) as task_ids, array_agg(f.org) as orgs, array_agg(f.failed_at) as times
        from mend._failure f
        where f.queue_id = queue and f.fingerprint is null and f.failed_at >= since
            and mend._covers(scopes, f.org, f.site)
        group by f.message, f.error_type, f.code, f.http_status
    )
    select u.*, x.cause from texts x, unnest(x.task_ids, x.orgs, x.times) u;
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

-- The causes of some failures, judged by an even sample of about 200. The arrays run parallel.
create or replace function mend._causes_among(ids bigint[], seqs integer[]) returns text[]
language plpgsql stable set enable_seqscan = off as $$
begin
    return array(
        select distinct coalesce(f.fingerprint, mend.fingerprint(f.message, f.error_type, f.code, f.http_status))
        from (select * from unnest(ids, seqs) u (task_id, seq) order by hashint8(u.task_id + u.seq) limit 200) s
        join mend._failure f on f.task_id = any (array[s.task_id]) and f.seq = s.seq);
end;
$$;

-- Whether a failure is the one that mend._expire records for a lease that has run out.
create or replace function mend._is_lost_lease(message text) returns boolean
language sql immutable as $$
    select message is not distinct from 'lease expired: the worker stopped without reporting';
$$;

-- The latest 20,000 failures, which is as far back as advice on the whole queue looks.
create or replace function mend._recent_failures(q mend._queue, scope mend._scope, since timestamptz) returns setof mend._failure
language sql stable as $$
    select f.* from mend._failure as f
    where f.queue_id = q.queue_id and f.failed_at >= since and mend._is_within(scope, f.org, f.site)
    order by f.failed_at desc
    limit 20000;
$$;

-- A span rounded up to whole seconds, minutes or hours, as text that reads as the same interval under any setting.
create or replace function mend._rounded_up(span interval) returns text
language sql immutable as $$
    select n || ' ' || unit || case when n = 1 then '' else 's' end
    from (values ('hour', 3600), ('minute', 60), ('second', 1)) as u (unit, seconds)
    cross join lateral greatest(ceil(extract(epoch from span) / seconds), 1) as n
    where span is not null and (n > 5 or seconds = 1 or n * seconds = extract(epoch from span))
    order by seconds desc
    limit 1;
$$;

-- A call of a set_* function for this queue and scope, in lines that fit a terminal.
-- Each of `arguments` is SQL already, and null ones are left out.
create or replace function mend._statement(routine text, q mend._queue, scope mend._scope, variadic arguments text[]) returns text
language plpgsql stable as $$
declare
    line text := format('select mend.%s(%s', routine, mend._literal(q.name, null));
    lines text := '';
    argument text;
begin
    foreach argument in array array_remove(
        arguments || mend._argument('org', scope.org) || mend._argument('site', scope.site), null)
    loop
        if length(line || argument) > 70 then
            lines := lines || line || e',\n';
            line := '    ' || argument;
        else
            line := line || ', ' || argument;
        end if;
    end loop;
    return lines || line || ');';
end;
$$;

-- A named argument whose value stays text whatever is in it. Null if there is no value.
create or replace function mend._argument(name text, value text) returns text
language sql stable as $$
    select case when value is not null then name || ' => ' || mend._literal(value, null) end;
$$;

-- Up to `max_rows` tasks that succeeded between two times, latest first.
create or replace function mend._successes(q mend._queue, scope mend._scope, since timestamptz, until timestamptz, max_rows integer)
returns setof mend._task
language sql stable as $$
    select t.* from mend._task as t
    where t.queue_id = q.queue_id and t.closed_at between since and until and t.state = 'succeeded'
        and mend._is_within(scope, t.org, t.site)
    order by t.closed_at desc
    limit max_rows;
$$;

-- Whether work of this org and site is among that which is being advised on.
create or replace function mend._is_within(scope mend._scope, org text, site text) returns boolean
language sql immutable as $$
    select (scope.org is null or org = scope.org) and (scope.site is null or site = scope.site);
$$;
