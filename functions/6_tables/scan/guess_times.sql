-- Works out what the times in a worker's condition mean. A poll runs in UTC, and a worker may not. So where a statement
-- of `mend.scan` compares a `timestamp` that has no zone with the clock, or sets one, it has to name the writer's zone.

-- The zone of a table's times that have none, or null if it cannot be told. A zone that the worker's condition or a
-- column's default names is believed. Otherwise it is the session's, or else UTC, unless by that zone some row was
-- written in the future.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._writers_zone(relation regclass, columns jsonb, runnable_when text, session_zone text)
returns text
language plpgsql as $$
declare
    named constant text := coalesce(mend._zone_in(runnable_when), (
        select min(mend._zone_in(pg_get_expr(d.adbin, d.adrelid)))
        from pg_catalog.pg_attrdef d join mend._columns_of(relation) c on c.place = d.adnum
        where d.adrelid = relation and mend._has_no_zone(relation, quote_ident(c.name))));
    past_times constant text := (
        select string_agg(quote_ident(r.key), ', ') from jsonb_each_text(columns -> 'roles') r
        where r.value in ('touched_at', 'failed_at', 'lock') and mend._has_no_zone(relation, quote_ident(r.key)));
    newest timestamp;
begin
    if named is not null then
        return btrim(named, '''');
    elsif past_times is not null then
        perform 'pragma:disable:security_warnings';
        execute format('select max(greatest(%s)) from %s', past_times, (mend._sample_of(relation, null)).item)
        into newest;
    end if;
    return (
        select z.zone from unnest(array[session_zone, 'UTC']) with ordinality z (zone, place)
        -- No zone explains a time that is over a day ahead, so such a time says nothing.
        where (newest at time zone z.zone - clock_timestamp() between '10 minutes' and '26 hours') is not true
        order by z.place limit 1);
end;
$$;

-- A condition with `zone` named after each time that has none. It is unchanged if it does not read the clock or names
-- a zone already.
create or replace function mend._in_zone(relation regclass, condition text, zone text) returns text
language plpgsql stable as $$
declare
    tokens text[] := mend._sql_tokens(condition);
begin
    if not mend._needs_zone(relation, condition) or zone is null or zone ~* '^(etc/)?(utc|gmt)$' then
        return condition;
    end if;
    for i in 1 .. cardinality(tokens) loop
        -- A test for null needs no zone, and a cast would apply to the zone's name.
        if mend._has_no_zone(relation, tokens[i]) and array_to_string(tokens[i + 1:i + 2], '') !~* '^( is$| ?[:.(])'
        then
            tokens[i] := format('%s at time zone %L', tokens[i], zone);
        end if;
    end loop;
    return array_to_string(tokens, '');
end;
$$;

-- Whether a condition reads both the clock and a time whose zone it does not say.
create or replace function mend._needs_zone(relation regclass, condition text) returns boolean
language sql stable as $$
    select mend._has_no_zone(relation, condition) and mend._reads_clock(condition);
$$;

-- The first time zone that a piece of SQL names, as a literal, or null.
create or replace function mend._zone_in(code text) returns text
language sql immutable as $$
    select substring(code from '(?ix)(?: at[ ]time[ ]zone | timezone[ ]*[(] ) [ ]* (''[^'']+'')');
$$;

-- Whether a piece of SQL asks for the present time.
create or replace function mend._reads_clock(code text) returns boolean
language sql immutable as $$
    select mend._identifiers(code) && array[
        'now', 'current_timestamp', 'current_date', 'localtimestamp', 'clock_timestamp', 'statement_timestamp',
        'transaction_timestamp'
    ];
$$;

-- Whether a condition stops holding once the time in a column is far enough in the past.
create or replace function mend._is_window(relation regclass, condition text, column_name text) returns boolean
language sql stable as $$
    select exists (
        select from unnest(mend._conjuncts(condition)) as c (part)
        cross join lateral (
            select string_agg(case
                when column_name = any(mend._mentioned_columns(relation, t.token)) then 'c'
                when t.token in ('<', '<=', '>', '>=') then left(t.token, 1)
                when lower(t.token) = 'between' then 'b'
                when lower(t.token) in ('and', 'or') then ' '
            end, '' order by t.place) as shape
            from unnest(mend._sql_tokens(c.part)) with ordinality as t (token, place)
        ) as s
        where s.shape ~ 'c>|<c|cb|b.* c' and mend._reads_clock(c.part)
    );
$$;
