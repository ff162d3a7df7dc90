-- Builds the pieces of SQL from which every statement on a user's job table is made. mend._table_of turns a watch's
-- expressions into the fields of a mend._table, such as the row's key as text and the condition that it has failed.
-- mend._rows_with and mend._row_join select rows by key and match them to tasks. Nothing here reads the table itself;
-- read.sql, rows.sql and discover.sql run the result.

-- Returns `t` with its pieces of SQL filled in. It must come with its source, and with its watch unless it is attached.
create or replace function mend._table_of(t mend._table) returns mend._table
language plpgsql as $$
declare
    w constant mend._watch := case when (t.watch).key_from is null then mend._as_watch(t.source) else t.watch end;
    relation constant regclass := mend._relation(t.source);
    columns constant text[] := mend._key_columns(relation, w.key_from);
    -- A row that is done or cancelled is never failed or stuck, whatever the other expressions say. The test is IS
    -- DISTINCT FROM, which postgres_fdw sends to a shard, as it does not IS NOT TRUE.
    is_ours constant text := format(
        '%s and %s is distinct from true and %s is distinct from true',
        mend._expression(w.only_when, 'boolean', 'true'),
        mend._expression(w.done_when, 'boolean'), mend._expression(w.cancelled_when, 'boolean'));
    failed constant text := mend._expression(w.failed_when, 'boolean');
    running_since constant text := mend._expression(
        case when w.stuck_after is not null then w.running_since end, 'timestamptz');
    stuck_before timestamptz := mend.now() - w.stuck_after;
begin
    t.watch := w;
    t.relation := relation;
    t.is_unique := mend._is_unique(relation, columns);
    if columns is null then
        t.key_parts := array[mend._expression(w.key_from, 'text')];
        t.key_types := '{text}'::text[];
    else
        -- There is no array of arrays to look keys up in, so an array is compared as text.
        select
            array_agg(quote_ident(c.name) || case when y.typcategory = 'A' then '::text' else '' end order by c.n),
            array_agg(case when y.typcategory = 'A' then 'text' else format_type(y.oid, -1) end order by c.n)
        into t.key_parts, t.key_types
        from unnest(columns) with ordinality c (name, n)
        join pg_catalog.pg_attribute a on a.attrelid = relation and a.attname = c.name::name
        join pg_catalog.pg_type y on y.oid = a.atttypid;
    end if;

    -- A key of several columns is written as a JSON array. If any of them is null, the row has no key.
    t.key := case
        when cardinality(t.key_parts) = 1 then format($sql$nullif(concat(%s), '')$sql$, t.key_parts[1])
        else format(
            'case when num_nulls(%s) = 0 then to_jsonb(array[concat(%s)])::text end',
            array_to_string(t.key_parts, ', '), array_to_string(t.key_parts, '), concat('))
    end;
    t.org := mend._name_from(w.org_from);
    t.is_runnable := mend._now_or_later(w.runnable_when);
    t.is_failed := concat('(', failed, ' and ', is_ours, ' and ' || t.is_runnable || ' is distinct from true', ')');

    t.has_local_times := mend._has_no_zone(relation, w.failed_since) or mend._has_no_zone(relation, w.running_since);
    if w.stuck_after is not null and mend._has_no_zone(relation, w.running_since) then
        -- The row must be stuck whether its time is UTC or local.
        stuck_before := least(stuck_before, (stuck_before at time zone (t.read_state).time_zone) at time zone 'UTC');
    end if;
    t.is_stuck := format(
        '(%s < %L and %s is distinct from true and %s)',
        running_since, stuck_before, failed, is_ours);
    t.row_time := format(
        'case when %s then %s else %s end', failed, mend._expression(w.failed_since, 'timestamptz'), running_since);
    return t;
end;
$$;

-- SQL for an expression that gives an org, a site or a kind of job. A row cannot be refused for a bad name, so the
-- value is cut to 200 characters and loses any chr(31), which such a name may not contain.
create or replace function mend._name_from(given text) returns text
language sql stable as $$
    select format($sql$nullif(left(replace(%s, chr(31), ' '), 200), '')$sql$, mend._expression(given, 'text'));
$$;

-- A user's expression, bracketed and cast so that it can stand inside a statement. The line break ends any comment at
-- the end of the expression.
create or replace function mend._expression(given text, type_name text, otherwise text default 'null') returns text
language sql immutable as $$
    select '(' || coalesce(given, otherwise) || e'\n)::' || type_name;
$$;

-- The SQL that joins rows of the table, `r`, to the tasks asked about, `d`, whose ids, keys and orgs are $1, $2 and $3:
-- the columns that `r` must select, and the FROM clause.
--
-- Keys are compared in their own types. The join is a full one because that cannot be planned as a nested loop.
create or replace function mend._row_join(t mend._table, out columns text, out joined text)
language sql stable as $$
    select
        string_agg(format('%s as k%s', p.part, p.n), ', ') || format(', %s as org', t.org),
        'unnest($1, $2, $3) d (id, key, org) full join r on ' || string_agg(
            format(
                'r.k%s = (%s)::%s', p.n,
                case when cardinality(t.key_parts) = 1 then 'd.key' else 'd.key::jsonb ->> ' || p.n - 1 end, p.type
            ),
            ' and '
        ) || case
            when t.is_unique or (t.watch).org_from is null then ''
            else $sql$ and coalesce(r.org, '') = coalesce(d.org, '')$sql$
        end
    from unnest(t.key_parts, t.key_types) with ordinality as p (part, type, n);
$$;

-- A condition that picks the rows with these keys and, if given, orgs.
--
-- The values are written as literals. An index can then serve the condition whatever the statistics say, and
-- postgres_fdw and Citus can send it to their shards, which they could not do with a join.
create or replace function mend._rows_with(t mend._table, keys text[], orgs text[]) returns text
language plpgsql stable as $$
declare
    last constant integer := cardinality(t.key_parts);
    any_of constant text := '%s = any (%L::%s[])';
begin
    if (t.watch).org_from is null then
        orgs := null;
    end if;
    if last = 1 and orgs is null then
        return format(any_of, t.key_parts[1], keys, t.key_types[1]);
    end if;

    -- One OR arm for each combination of the org and the leading key columns, with a list of values for the last.
    return (
        select '(' || string_agg(arm.condition, ' or ') || ')'
        from (
            select k.prefix || format(any_of, t.key_parts[last], array_agg(k.value), t.key_types[last])
            from (
                select
                    case when last = 1 then u.key else u.key::jsonb ->> (last - 1) end,
                    concat(
                        (
                            select string_agg(format(
                                '%s = %L::%s and ', t.key_parts[n], u.key::jsonb ->> (n - 1), t.key_types[n]), '')
                            from generate_series(1, last - 1) n
                        ),
                        case when orgs is not null then format('%s is not distinct from %L and ', t.org, u.org) end)
                from unnest(keys, orgs) u (key, org)
            ) k (value, prefix)
            group by k.prefix
        ) arm (condition)
    );
end;
$$;

-- Whether a relation's rows are all in tables of this server: not behind a view, a foreign table or Citus.
create or replace function mend._is_local(relation regclass) returns boolean
language plpgsql stable as $$
begin
    return not exists (
            select from pg_catalog.pg_class c
            where c.oid = any (relation || array(select p.relid from pg_partition_tree(relation) p))
                and c.relkind not in ('r', 'p'))
        -- Citus gives each of its tables this trigger.
        and not exists (
            select from pg_catalog.pg_trigger g
            where g.tgrelid = relation and g.tgfoid = to_regproc('pg_catalog.citus_truncate_trigger'));
end;
$$;

-- A digest of the settings that decide which rows are a queue's failures. A read can be compared with the one before
-- only if both have the same digest.
create or replace function mend._definition(t mend._table) returns text
language sql stable as $$
    select hashtextextended(row(
        (t.source).schema_name, (t.source).table_name, (t.source).capture, (t.source).status_column,
        (t.source).failed_statuses, (t.watch).key_from, (t.watch).org_from, (t.watch).only_when,
        case when (t.source).key_column is null then (t.watch).failed_when end,
        case when (t.source).key_column is null then (t.watch).done_when end,
        case when (t.source).key_column is null then (t.watch).cancelled_when end, (t.watch).failed_since
    )::text || coalesce((t.watch).runnable_when, ''), 0)::text;
$$;

-- The CREATE INDEX statements that would let a read scan only the failed and stuck rows, for mend.watches.advice.
create or replace function mend._index_for(t mend._table) returns text
language plpgsql stable as $$
declare
    w constant mend._watch := t.watch;
    create_index constant text := format(
        'create index %son %I.%I',
        (select 'concurrently ' from pg_catalog.pg_class c where c.oid = t.relation and c.relkind <> 'p'),
        (t.source).schema_name, (t.source).table_name);
    -- An index on the time of failure also serves a partial read, which wants only the newest failures.
    ordered_by constant text := coalesce(
        quote_ident((mend._key_columns(t.relation, w.failed_since))[1]), format('(%s)', t.key_parts[1]));
begin
    return format('%s (%s) where %s;', create_index, ordered_by, w.failed_when) || case
        -- An index cannot hold a subquery.
        when w.stuck_after is null or w.running_since ~* e'\\mselect\\M' then ''
        else format(' %1$s ((%2$s)) where (%2$s) is not null;', create_index, w.running_since)
    end;
end;
$$;

-- The columns that `key_from` lists, or null if it is an expression.
create or replace function mend._key_columns(relation regclass, key_from text) returns text[]
language plpgsql stable as $$
declare
    identifier constant text := $re$"(?:[^"]|"")+"|[^\s",(){}]+$re$;
begin
    if key_from !~ format($re$^[\s({]*(%1$s)(\s*,\s*(%1$s))*[\s)}]*\Z$re$, identifier) then
        return null;
    end if;
    return (
        select case when count(a.attname) = count(*) then array_agg(a.attname::text order by m.place) end
        from regexp_matches(key_from, identifier, 'g') with ordinality m (typed, place)
        left join pg_catalog.pg_attribute a on a.attrelid = relation and a.attnum > 0 and not a.attisdropped
            and (lower(m.typed[1]) = a.attname or m.typed[1] = '"' || replace(a.attname, '"', '""') || '"')
    );
end;
$$;

-- The names in a piece of SQL, as PostgreSQL would resolve their case. String literals and comments are passed over.
create or replace function mend._identifiers(given text) returns text[]
language sql immutable as $$
    select array(
        select coalesce(replace(m[1], '""', '"'), lower(m[2]))
        from regexp_matches(given, $re$'(?:[^']|'')*'|--[^\n]*|"((?:[^"]|"")+)"|([[:alpha:]_][\w$]*)$re$, 'g') as m
        where num_nonnulls(m[1], m[2]) > 0
    );
$$;

-- The columns of a relation that a piece of SQL names.
create or replace function mend._mentioned_columns(relation regclass, given text) returns text[]
language plpgsql stable as $$
declare
    names constant text[] := mend._identifiers(given);
begin
    return array(
        select a.attname::text from pg_catalog.pg_attribute a
        where a.attrelid = relation and a.attnum > 0 and not a.attisdropped and a.attname = any (names::name[])
        order by a.attnum);
end;
$$;

-- The columns that a SET list assigns: those named before the = of each item.
create or replace function mend._assigned_columns(relation regclass, set_list text) returns text[]
language plpgsql stable as $$
declare
    token text;
    depth integer := 0;
    is_target boolean := true;
    targets text := '';
begin
    for token in
        select m[1] from regexp_matches(set_list, $re$('(?:[^']|'')*'|"(?:[^"]|"")+"|--[^\n]*|[\w$]+|.)$re$, 'g') m
    loop
        depth := depth + case when token in ('(', '[') then 1 when token in (')', ']') then -1 else 0 end;
        if depth = 0 and token in ('=', ',') then
            is_target := token = ',';
        elsif is_target then
            targets := concat_ws(e'\n', targets, token);
        end if;
    end loop;
    return mend._mentioned_columns(relation, targets);
end;
$$;

-- The columns that change when a watched row is retried: those that its retry_set assigns, or for a retry_function,
-- those by which a failure is told from a success.
create or replace function mend._status_columns(relation regclass, w mend._watch) returns text[]
language sql stable as $$
    select case
        when w.retry_set is not null then mend._assigned_columns(relation, w.retry_set)
        else array(
            select unnest(mend._mentioned_columns(relation, w.failed_when))
            intersect
            select unnest(mend._mentioned_columns(relation, w.done_when))
        )
    end;
$$;

-- SQL for whether a condition holds now or will with time alone, or null for no condition. It is tried with the clock
-- moved on by several amounts, since a job may be runnable only between a start and an expiry.
create or replace function mend._now_or_later(condition text) returns text
language sql immutable as $$
    select '(' || string_agg(distinct mend._expression(v.shifted, 'boolean'), ' or ') || ')'
    from unnest('{0,10 minutes,1 hour,1 day,5 years}'::interval[]) as h (ahead)
    cross join lateral (
        select string_agg(
            case
                when m.part[2] is null or h.ahead = '0' then m.part[1]
                else format('(%s + interval %L)', m.part[1], h.ahead)
            end, '' order by m.n
        ) as shifted
        from regexp_matches(condition, $re$(?ix)(
            '(?:[^']|'')*' | "(?:[^"]|"")+" | --[^\n]*
            | ( (?: (?: mend|pg_catalog)\.)? (?: now|(?: clock|statement|transaction)_timestamp) \s*\(\s*\)
                | (?: current_timestamp|localtimestamp|current_date) \M (?:\s*\(\s*\d\s*\))? )
            | [\w$]+ | .
        )$re$, 'g') with ordinality as m (part, n)
    ) as v
    where condition is not null;
$$;

-- Whether an expression for a time reads a timestamp that has no zone, and does not say which zone that is in.
create or replace function mend._has_no_zone(relation regclass, given text) returns boolean
language plpgsql stable as $$
begin
    if given is null or given ~* $re$time\s*zone$re$ then
        return false;
    end if;
    return exists (
        select from pg_catalog.pg_attribute a join pg_catalog.pg_type y on y.oid = a.atttypid
        where a.attrelid = relation and a.attname::text = any (mend._identifiers(given))
            and 'timestamp'::regtype in (y.oid, y.typbasetype));
end;
$$;

-- When a row failed, given that it was not failed at `since`, or null if that cannot be told. A time with no zone has
-- been read as UTC. Its writer may have used the registrant's zone instead, so the reading that fits is taken. If
-- neither does, the writer is in some third zone, unless the time is too far off for any zone to explain.
create or replace function mend._time_of_failure(
    l mend._read_state, row_time timestamptz, since timestamptz, now timestamptz
)
returns timestamptz
language sql stable as $$
    select case
        when not l.has_local_times or row_time between since - interval '5 minutes' and now + interval '1 minute'
            then row_time
        when (row_time at time zone 'UTC') at time zone l.time_zone
            between since - interval '5 minutes' and now + interval '1 minute'
            then (row_time at time zone 'UTC') at time zone l.time_zone
        when row_time < since - interval '12 hours 5 minutes' then row_time
    end;
$$;
