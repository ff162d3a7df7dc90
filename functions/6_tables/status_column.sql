-- Translates the status column of an attached table into the SQL that a watch would have. mend._as_watch gives the
-- conditions and mend._retry_set_of the SET list, so that the rest of a poll treats watched and attached tables alike.
-- A status column may be text, an enum or a number, and applications differ in the case of their words. So a text
-- status is matched in any case, and written as the table spells it.

-- The settings of an attached table as the equivalent watch, without retry_set. A column that the caller may not read
-- is left out: the trigger reads it, and the poller needs only the key, the status and the org.
create or replace function mend._as_watch(s mend._source) returns mend._watch
language plpgsql stable as $$
declare
    relation constant regclass := mend._relation(s);
    w mend._watch;
    cancelled text[];
begin
    w := jsonb_populate_record(w, (
        select jsonb_object_agg(c.argument, format('concat(%I)', c.name))
        from (values
            ('error_from', s.error_column), ('title_from', s.title_column), ('owner_from', s.owner_column),
            ('org_from', s.org_column), ('site_from', s.site_column)
        ) c (argument, name)
        where c.name is not null and has_column_privilege(relation, c.name, 'select')));
    w.key_from := quote_ident(s.key_column);
    w.failed_when := mend._has_status(s, quote_ident(s.table_name), s.failed_statuses);
    w.done_when := mend._has_status(s, quote_ident(s.table_name), s.done_statuses);

    -- A status of `cancelled` or `canceled` cancels the task, unless mend.attach gave it another meaning. For an enum,
    -- only its own labels can be used, since any other literal would be an error.
    select array_agg(v.status order by v.status) into cancelled
    from pg_catalog.pg_attribute a
    join pg_catalog.pg_type y on y.oid = a.atttypid
    cross join lateral (
        select unnest('{cancelled,canceled}'::text[]) where y.typcategory = 'S'
        union all
        select e.enumlabel::text from pg_catalog.pg_enum e
        where e.enumtypid = y.oid and mend._fold(e.enumlabel) in ('cancelled', 'canceled')
    ) v (status)
    where a.attrelid = relation and a.attname = s.status_column and mend._fold(v.status) <> all (
        select mend._fold(named) from unnest(s.failed_statuses || s.retry_status || s.done_statuses) named);
    if cancelled is not null then
        w.cancelled_when := mend._has_status(s, quote_ident(s.table_name), cancelled);
    end if;
    w.retry := true;
    return w;
end;
$$;

-- SQL that tests whether a row has one of these statuses. Text matches whatever its case or padding.
create or replace function mend._has_status(s mend._source, alias text, statuses text[]) returns text
language sql stable as $$
    select case
        when t.typcategory = 'S'
            then format(
                'lower(btrim(%s.%I::text collate "C")) = any (%L)',
                alias, s.status_column, lower(statuses::text collate "C")
            )
        else format(
            '%s.%I in (%s)', alias, s.status_column,
            (select string_agg(quote_literal(v), ', ') from unnest(statuses) as v)
        )
    end
    from pg_catalog.pg_attribute as a
    inner join pg_catalog.pg_type as t on a.atttypid = t.oid
    where a.attrelid = mend._relation(s) and a.attname = s.status_column;
$$;

-- The SET list that requeues a row of an attached table.
--
-- A text column accepts any spelling of the retry status, but the application's workers select only their own. So the
-- status is spelt as the column's default or its other rows spell it, or else in the case that every status in the
-- table has.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._retry_set_of(s mend._source) returns text
language plpgsql as $$
declare
    relation constant regclass := mend._relation(s);
    statuses text[];
    spelling text;
begin
    select substring(pg_get_expr(d.adbin, d.adrelid) from '^''([^'']*)''::') into spelling
    from pg_catalog.pg_attrdef d
    join pg_catalog.pg_attribute a on (a.attrelid, a.attnum) = (d.adrelid, d.adnum)
    where d.adrelid = relation and a.attname = s.status_column;

    if mend._fold(spelling) is distinct from mend._fold(s.retry_status) then
        perform 'pragma:disable:security_warnings';
        execute format(
            'select array(select btrim(concat(%1$I)) from %2$s where %1$I is not null limit 1000)',
            s.status_column, relation)
        into statuses;
        select coalesce(
            mode() within group (order by v) filter (where lower(v) = lower(s.retry_status)),
            case
                -- Only the default, `pending`, has its case guessed. Any other word was given to mend.attach.
                when s.retry_status <> 'pending' then s.retry_status
                when bool_and(v = upper(v)) then 'PENDING'
                when bool_and(v = initcap(v)) then 'Pending'
                else 'pending'
            end)
        into spelling from unnest(statuses) v;
    end if;
    if spelling <> s.retry_status then
        spelling := mend._status(relation, s.status_column, spelling, 'retry_status');
    end if;

    return array_to_string(
        format('%I = %L', s.status_column, spelling)
        || array(select format('%I = %L::timestamptz', c, mend.now()) from unnest(s.touch_columns) c)
        || array(select format('%I = default', c) from unnest(s.clear_columns) c), ', ');
end;
$$;

-- A status as the column stores it. Refuses one that its type or a CHECK on it alone would refuse,
-- after trying the same word in another case.
-- Not for gateways: it casts to the type of any column that it is given.
create or replace function mend._status(relation regclass, column_name text, given text, argument text) returns text
language plpgsql stable as $$
declare
    a pg_catalog.pg_attribute;
    checks text;
    spelling text;
    stored text;
begin
    select * into strict a from pg_catalog.pg_attribute s where s.attrelid = relation and s.attname = column_name;
    select coalesce(string_agg(format('(%s) is not false', pg_get_expr(c.conbin, c.conrelid)), ' and '), 'true')
    into checks
    from pg_catalog.pg_constraint c
    where c.conrelid = relation and c.contype = 'c' and c.conkey = array[a.attnum];

    foreach spelling in array array[
        btrim(given), mend._fold(given), upper(btrim(given)), initcap(btrim(given))
    ] || array(
        select e.enumlabel::text from pg_catalog.pg_enum e
        where e.enumtypid = a.atttypid and mend._fold(e.enumlabel) = mend._fold(given)
    ) loop
        begin
            -- The types and checks come from the catalog. The two casts differ if the column is too short.
            perform 'pragma:disable:security_warnings';
            execute format(
                'select rtrim(concat(%1$I)) from (select $1::%2$s as %1$I) r where %1$I = $1::%3$s and %4$s',
                column_name, format_type(a.atttypid, a.atttypmod), format_type(a.atttypid, -1), checks)
            into stored using spelling;
        exception when data_exception or integrity_constraint_violation then
            stored := null;
        end;
        exit when stored is not null;
    end loop;

    perform mend._require(stored is not null, argument, given, format(
        'a value that column %I of %s accepts; its type is %s',
        column_name, relation, format_type(a.atttypid, a.atttypmod)));
    return stored;
end;
$$;

-- Why the default retry status, `pending`, cannot be the one that a table's workers take, with advice, or null. The
-- column's default may be another word, or a CHECK may forbid this one. A type or a CHECK that lists it settles that.
create or replace function mend._retry_status_fault(s mend._source) returns text
language plpgsql stable as $$
declare
    a pg_catalog.pg_attribute;
    checks text;
    by_default text;
begin
    select * into a from pg_catalog.pg_attribute x where x.attrelid = mend._relation(s) and x.attname = s.status_column;
    select string_agg(pg_get_expr(c.conbin, c.conrelid), ' ') into checks
    from pg_catalog.pg_constraint c
    where c.contype = 'c' and (c.conrelid = a.attrelid and c.conkey = array[a.attnum] or c.contypid = a.atttypid);
    by_default := substring(coalesce(
        (select pg_get_expr(d.adbin, d.adrelid) from pg_catalog.pg_attrdef d
            where (d.adrelid, d.adnum) = (a.attrelid, a.attnum)),
        (select y.typdefault from pg_catalog.pg_type y where y.oid = a.atttypid)
    ) from $re$^[(]*'([^']*)'::$re$);

    if checks ~* $re$(<>|NOT) [^=]*'pending'$re$ then
        return format('a CHECK on column %I forbids the retry status pending. Give retry_status', s.status_column);
    -- A row that starts out as running says nothing of the word for one that waits.
    elsif mend._fold(by_default) !~ '^(pending|running|processing|started|in.?progress)$'
        and (checks ~* $re$'pending'$re$) is not true
        and not exists (select from pg_catalog.pg_enum e where e.enumtypid = a.atttypid)
    then
        return format(
            'a new row is %L, so its workers may never take one that is pending. Give retry_status', by_default);
    end if;
    return null;
end;
$$;
