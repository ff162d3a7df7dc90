-- What the advisers in advise.sql and advise_retries.sql have in common. The first functions read the evidence: bounded
-- samples of a queue's failures and successes within one scope. The rest write the statement that a user is to paste,
-- with every value quoted.

-- A queue's failures within `scope` since a time. Only the latest 20,000 are read, which bounds the cost of advice.
create or replace function mend._recent_failures(q mend._queue, scope mend._scope, since timestamptz)
returns setof mend._failure
language sql stable as $$
    select f.* from mend._failure as f
    where f.queue_id = q.queue_id and f.failed_at >= since and mend._is_within(scope, f.org, f.site)
    order by f.failed_at desc
    limit 20000;
$$;

-- Up to `max_rows` tasks that succeeded between two times, latest first.
create or replace function mend._successes(
    q mend._queue, scope mend._scope, since timestamptz, until timestamptz, max_rows integer
) returns setof mend._task
language sql stable as $$
    select t.* from mend._task as t
    where t.queue_id = q.queue_id and t.closed_at between since and until and t.state = 'succeeded'
        and mend._is_within(scope, t.org, t.site)
    order by t.closed_at desc
    limit max_rows;
$$;

-- Whether work of this org and site lies within the scope that is being advised on.
create or replace function mend._is_within(scope mend._scope, org text, site text) returns boolean
language sql immutable as $$
    select (scope.org is null or org = scope.org) and (scope.site is null or site = scope.site);
$$;

-- The fingerprints of some failures, from an even sample of 200. `ids` and `seqs` are the failures' keys, in pairs.
create or replace function mend._causes_among(ids bigint[], seqs integer[]) returns text[]
language plpgsql stable set enable_seqscan = off as $$
begin
    return array(
        select distinct coalesce(f.fingerprint, mend.fingerprint(f.message, f.error_type, f.code, f.http_status))
        from (select * from unnest(ids, seqs) u (task_id, seq) order by hashint8(u.task_id + u.seq) limit 200) s
        join mend._failure f on f.task_id = any (array[s.task_id]) and f.seq = s.seq);
end;
$$;

-- A call of a set_* function for this queue and scope, in lines that fit a terminal.
-- Each of `arguments` is SQL already, and null ones are left out.
create or replace function mend._statement(routine text, q mend._queue, scope mend._scope, variadic arguments text[])
returns text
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
