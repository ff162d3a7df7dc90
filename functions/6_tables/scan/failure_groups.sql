-- Groups the failed rows of a scanned table by cause, and says what a watch would do about each.

-- A table's newest failed rows, grouped as their incidents would be, the commonest cause first.
-- `item` is the table or a sample of it. `failed_at` is SQL for the time of a failure, or for the nearest thing to it
-- that the table has.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._causes_in(t mend._table, item text, failed_at text, max_rows integer) returns jsonb
language plpgsql as $$
declare
    w constant mend._watch := t.watch;
    causes jsonb;
begin
    -- Each piece of SQL comes quoted from the function that makes it.
    perform 'pragma:disable:security_warnings';
    execute format(
        $sql$
        with newest as materialized (
            select %3$s as at, nullif(%4$s, '') as message, nullif(%5$s, '') as error_type,
                substring(%6$s from '^ *([0-9]{3}) *$')::integer as http_status, %7$s as kind
            from %1$s where %2$s order by 1 desc nulls last limit $1
        ),
        -- The cost of masking grows with the length of the text, so fewer rows are grouped if their errors are long.
        affordable as (
            select * from (
                select *, sum(least(coalesce(octet_length(message), 0), 32768))
                    over (order by at desc nulls last rows unbounded preceding) as bytes
                from newest
            ) n where bytes <= greatest($1 * 200::bigint, 1000000)
        ),
        stored as materialized (
            select mend._clean_message(message) as message, mend._clean(error_type, 200) as error_type, http_status,
                kind, count(*) as n, min(at) as first_at, max(at) as last_at
            from affordable group by affordable.message, affordable.error_type, http_status, kind
        ),
        causes as (
            select distinct on (fingerprint, kind) fingerprint, kind, message, error_type, http_status,
                sum(n) over cause as n, min(first_at) over cause as first_at, max(last_at) over cause as last_at
            from stored cross join mend.fingerprint(message, error_type, null, http_status) as fingerprint
            window cause as (partition by fingerprint, kind)
            order by fingerprint, kind, stored.last_at desc nulls last, message
        ),
        classed as materialized (
            select *, mend._headline(message, error_type) as headline,
                coalesce((mend._builtin_rule(message, error_type, null, http_status)).class, 'unknown') as class
            from causes
        ),
        plans as materialized (
            select class, case when $2 is not null then mend._plan_for(class, $2) end as plan from classed group by 1
        )
        select coalesce(jsonb_agg(jsonb_build_object(
            'fingerprint', fingerprint, 'kind', kind, 'class', class, 'rows', n, 'first_at', first_at,
            'last_at', last_at, 'example', message, 'error_type', error_type, 'http_status', http_status, 'plan', plan,
            'headline', headline,
            'age', case when isfinite(first_at) and isfinite(last_at) then concat_ws(' to ',
                nullif(mend._in_words($3 - last_at), mend._in_words($3 - first_at)), mend._in_words($3 - first_at)) end
        ) order by n desc, last_at desc nulls last, kind, message), '[]')
        from classed join plans using (class)
        $sql$,
        item, t.is_failed, mend._expression(failed_at, 'timestamptz'), mend._expression(w.error_from, 'text'),
        mend._expression(w.error_type_from, 'text'), mend._expression(w.http_status_from, 'text'),
        mend._name_from(w.kind_from))
    into causes using max_rows, w.retry, mend.now();
    return causes;
end;
$$;

-- What a newly watched table's queue does about a failure of this class, in words.
create or replace function mend._plan_for(class text, retry boolean) returns text
language plpgsql stable as $$
declare
    p constant mend.policy := mend._policy_for(
        jsonb_populate_record(null::mend._queue, '{"kind": "table"}'), null, class, null, null);
    waits constant text[] := array(
        select mend._in_words(mend._wait(p, n)) from generate_series(1, p.max_attempts - 1) n);
begin
    return case
        when not retry or p.max_attempts = 1 then 'straight to an incident'
        when class in ('auth', 'quota') then format('an incident, and a retry every %s', waits[1])
        when not p.spends_attempt then format('back off and retry for up to %s', mend._in_words(p.max_age))
        else format('retry in %s, then incident', array_to_string(waits, ', '))
    end;
end;
$$;
