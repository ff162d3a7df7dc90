-- Builds and runs the dynamic SQL that reads and stamps a sweep's source. All of it runs with the caller's rights, from
-- `next_items`, `finish_run` and `create_sweep`. In the generated statements the source has the alias `r`. Keys and
-- versions leave as text, and a key is cast back to its column's type for comparison, so that the source's indexes can
-- be used.

-- A batch of source rows after the bookmark, ordered by the order column and then the key. A bookmark is the order
-- value and the key of the last row read, and a null `batch_size` reads all rows. With `keys`, only those rows are
-- read.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._read_items(
    s mend._source, for_org text, bookmark text[], batch_size integer, keys text[] default null
)
returns mend._item[]
language plpgsql as $$
declare
    relation constant regclass := mend._relation(s);
    key constant text := format('r.%I', s.key_column);
    last_key constant text := format('%L::%s', bookmark[2], mend._column_type(relation, s.key_column));
    sort constant text := 'r.' || quote_ident(s.order_column);
    items mend._item[];
begin
    -- This pragma is for plpgsql_check. Each piece of the statement is quoted by the code that makes it.
    perform 'pragma:disable:security_warnings';
    execute format(
        $sql$
        select array(
            select row(%10$s, %3$s, %4$s, %5$s)::mend._item
            from %1$s r
            where %2$s is not null and %6$s and %7$s
            order by %8$s
            limit %9$L
        )
        $sql$,
        relation, key,
        mend._as_text(s, s.version_column),
        coalesce('r.' || quote_ident(s.attempted_at_column), 'null'),
        coalesce(sort || '::text', 'null'),
        case when keys is null then mend._org_condition(s, for_org) else mend._keys_condition(s, for_org) end,
        case
            when bookmark is null then 'true'
            when sort is null then format('%s > %s', key, last_key)
            when bookmark[2] is null then format('%s is null', sort)
            when bookmark[1] is null then format('%s is null and %s > %s', sort, key, last_key)
            else format(
                '(%s, %s) > (%L::%s, %s)',
                sort, key, bookmark[1], mend._column_type(relation, s.order_column), last_key)
        end,
        concat_ws(', ', sort, key), batch_size, mend._as_text(s, s.key_column))
    into items using keys;

    -- Rows with a null order value sort last, and the row comparison never matches them, so they need a second read.
    if bookmark[1] is not null and cardinality(items) < batch_size then
        return items || mend._read_items(s, for_org, array[null, null], batch_size - cardinality(items));
    end if;
    return items;
end;
$$;

-- An object from each of these keys to its whole source row, or to just its version.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._read_by_key(s mend._source, for_org text, keys text[], whole_row boolean) returns jsonb
language plpgsql stable as $$
declare
    found_rows jsonb;
begin
    -- This pragma is for plpgsql_check. Each piece of the statement is quoted by the code that makes it.
    perform 'pragma:disable:security_warnings';
    execute format(
        'select jsonb_object_agg(%s, %s) from %s r where %s', mend._as_text(s, s.key_column),
        case when whole_row then 'to_jsonb(r.*)' else mend._as_text(s, s.version_column) end,
        mend._relation(s), mend._keys_condition(s, for_org))
    into found_rows using keys;
    return found_rows;
end;
$$;

-- The ids of those of the tasks whose rows are no longer in the source.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._departed_tasks(s mend._source, tasks mend._row_keys) returns bigint[]
language plpgsql stable as $$
declare
    gone bigint[];
begin
    if tasks.task_ids is null then
        return array[]::bigint[];
    end if;
    execute format(
        'select array(select d.task_id from unnest($1, $2, $3) d (task_id, key, org) '
        'where not exists (select from %s r where %s))',
        mend._relation(s), mend._row_match(s))
    into gone using tasks.task_ids, tasks.keys, tasks.orgs;
    return gone;
end;
$$;

-- A condition that matches a row of the source, `r`, to a task, `d`.
--
-- Where an index leads with the key, the condition is written so that it cannot be hashed; see "Planner idioms" in
-- docs/CONTRIBUTING.md. The planner would otherwise read the whole table for each batch, which makes clearing a backlog
-- quadratic.
create or replace function mend._row_match(s mend._source) returns text
language plpgsql stable as $$
declare
    relation constant regclass := mend._relation(s);
    is_indexed constant boolean := exists (
        select from pg_catalog.pg_index i
        join pg_catalog.pg_attribute a on a.attrelid = i.indrelid and a.attnum = i.indkey[0]
        where i.indrelid = relation and a.attname = s.key_column::name and i.indisvalid and i.indpred is null
            and i.indcollation[0] = a.attcollation and pg_index_column_has_property(i.indexrelid, 1, 'search_array'));
begin
    return format(
        case when is_indexed then 'r.%I = any (array[d.key::%s])' else 'r.%I = d.key::%s' end,
        s.key_column, mend._column_type(relation, s.key_column)
    ) || case when s.org_column is null then '' else format(' and concat(r.%I) = concat(d.org)', s.org_column) end;
end;
$$;

-- Sets the attempted_at column on the rows of items just handed out, and returns an object from each key to its row. A
-- locked row is skipped, since its task records the cooldown anyway, and waiting would block every run of the sweep.
-- Not for gateways: it writes to the table that it is given.
create or replace function mend._stamp_rows(s mend._source, for_org text, keys text[]) returns jsonb
language plpgsql as $$
declare
    relation constant regclass := mend._relation(s);
    -- A view that is written through a trigger may have no rows to lock.
    can_lock constant boolean := (
        select pg_column_is_updatable(relation, a.attnum, false) from pg_catalog.pg_attribute a
        where a.attrelid = relation and a.attname = s.attempted_at_column);
    stamped jsonb;
begin
    -- This pragma is for plpgsql_check. Each piece of the statement is quoted by the code that makes it.
    perform 'pragma:disable:security_warnings';
    execute format(
        $sql$
        with stamped as (
            update %1$s r set %2$I = $2
            where %3$I = any (array(select %3$I from %1$s r where %4$s %5$s)) and %6$s
            returning %7$s as key, to_jsonb(r.*) as source_row
        )
        select coalesce(jsonb_object_agg(key, source_row), '{}') from stamped
        $sql$,
        relation, s.attempted_at_column, s.key_column, mend._keys_condition(s, for_org),
        case when can_lock then 'for no key update skip locked' end, mend._org_condition(s, for_org),
        mend._as_text(s, s.key_column))
    into stamped using keys, mend.now();
    return stamped;
end;
$$;

-- A condition that restricts the source, `r`, to one org's rows with the keys in $1.
create or replace function mend._keys_condition(s mend._source, for_org text) returns text
language plpgsql stable as $$
begin
    return format(
        'r.%I = any ($1::%s[]) and %s', s.key_column, mend._column_type(mend._relation(s), s.key_column),
        mend._org_condition(s, for_org));
end;
$$;

-- A condition that restricts the source, `r`, to one org's rows.
create or replace function mend._org_condition(s mend._source, for_org text) returns text
language sql stable as $$
    select case
        when s.org_column is null then 'true'
        else format('r.%I = %L::%s', s.org_column, for_org, mend._column_type(mend._relation(s), s.org_column))
    end;
$$;

-- An expression for a column of the source, `r`, as text that is the same in every time zone.
create or replace function mend._as_text(s mend._source, column_name text) returns text
language plpgsql stable as $$
begin
    return case
        when column_name is null then 'null::text'
        when mend._column_type(mend._relation(s), column_name) = 'timestamp with time zone'
            then format($sql$(r.%I at time zone 'UTC')::text || '+00'$sql$, column_name)
        else format('r.%I::text', column_name)
    end;
end;
$$;
