-- The reads that `mend.scan` makes of a user's table in order to guess at it. Each goes through mend._sample_of, so its
-- cost is bounded however large the table is.

-- SQL for a FROM item, under the table's own name, that has all of the table or a sample of it, and the `share` of the
-- table that this is. A sample is some 256 MB of pages from all over the table. If an index finds the rows that meet
-- `wanted` as cheaply, none is needed. A view or foreign table cannot be sampled, so only its first million rows are
-- read, and `share` is null.
-- Not for gateways: it plans the SQL that it is given.
create or replace function mend._sample_of(relation regclass, wanted text, out item text, out share float8)
language plpgsql as $$
declare
    max_pages constant integer := 32768;
    alias constant text := (select c.relname::text from pg_catalog.pg_class c where c.oid = relation);
    pages float8;
    plan jsonb;
begin
    if not mend._is_local(relation) then
        item := format('(select * from %s limit 1000000) %I', relation, alias);
        return;
    end if;

    with recursive tree (part) as (
        select relation::oid union select i.inhrelid from pg_catalog.pg_inherits i join tree on i.inhparent = tree.part
    )
    select sum(pg_relation_size(tree.part))::float8 / current_setting('block_size')::integer into pages from tree;
    share := least(max_pages / greatest(pages, 1), 1);
    if share < 1 and wanted is not null then
        perform 'pragma:disable:security_warnings';
        execute format('explain (format json) select from %s where %s', relation, wanted) into plan;
        share := case when (plan #>> '{0,Plan,Total Cost}')::float8 < max_pages then 1 else share end;
    end if;
    item := relation::text
        || case when share < 1 then format(' tablesample system (%s) repeatable (0)', 100 * share) else '' end;
end;
$$;

-- What to say if mend._sample_of gave only a part of the table, or else null.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._sample_note(relation regclass, item text, share float8) returns text
language plpgsql stable as $$
declare
    is_cut boolean;
begin
    if share is null then
        perform 'pragma:disable:security_warnings';
        execute format('select count(*) = 1000000 from %s', item) into is_cut;
    end if;
    return case
        when is_cut then format(
            'Only the first 1,000,000 rows of %s were read, so there may be more failures.', relation)
        when share < 1 then format(
            'Only a sample of %s%% was read. The number of failed rows is an estimate, and a cause may be missing.',
            trim_scale(round(100 * share::numeric, case when share < 0.1 then 2 else 0 end)))
    end;
end;
$$;

-- Counts a table's rows by their status, their attempts and which of the `tests` they meet, for mend._groups_in.
-- One pass finds even a rare kind of row, which a few thousand rows picked at random would miss.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._group_rows(relation regclass, columns jsonb, tests jsonb) returns jsonb
language plpgsql as $$
declare
    outputs text;
    places text;
    groups jsonb;
begin
    select string_agg(format('%s as %I', mend._expression(tests ->> f.name, 'boolean'), f.name), ', '),
        string_agg((f.place + 2)::text, ', ')
    into outputs, places
    from unnest(array[
        'has_error', 'is_spent', 'is_marked', 'has_succeeded', 'has_ended', 'is_locked', 'is_due_later', 'is_old',
        'is_runnable'
    ]) with ordinality f (name, place);

    perform 'pragma:disable:security_warnings';
    execute format(
        $sql$
        select coalesce(jsonb_agg(g), '[]') from (
            select %s as status, least(coalesce(%s, 0), 1000)::integer as attempts, %s, count(*) as n
            from %s group by 1, 2, %s order by count(*) desc limit 10000
        ) g
        $sql$,
        mend._expression(quote_ident(columns ->> 'status'), 'text collate "C"'),
        coalesce(quote_ident(columns ->> 'attempts'), '0'), outputs, (mend._sample_of(relation, null)).item, places)
    into groups;
    return groups;
end;
$$;

-- The result of mend._group_rows as rows. mend._row_tests explains the tests. `is_due_later` is null for rows with no
-- due time, and `is_old` for rows that do not say when they were written.
create or replace function mend._groups_in(groups jsonb)
returns table (
    status text, attempts integer, n bigint, has_error boolean, is_spent boolean, is_marked boolean,
    has_succeeded boolean, has_ended boolean, is_locked boolean, is_due_later boolean, is_old boolean,
    is_runnable boolean
)
language sql immutable as $$
    select
        g.status, g.attempts, g.n, g.has_error is true, g.is_spent is true, g.is_marked is true,
        g.has_succeeded is true, g.has_ended is true, g.is_locked is true, g.is_due_later, g.is_old,
        g.is_runnable is true
    from jsonb_to_recordset(groups) as g (
        status text, attempts integer, n bigint, has_error boolean, is_spent boolean, is_marked boolean,
        has_succeeded boolean, has_ended boolean, is_locked boolean, is_due_later boolean, is_old boolean,
        is_runnable boolean
    );
$$;

-- Up to 40 rows that meet a condition, as a JSON array. They are drawn from the first 100,000, in an order that mixes
-- old and new. A value of over 32 kB is left out.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._some_rows(relation regclass, wanted text) returns jsonb
language plpgsql as $$
declare
    outputs constant text := (
        select string_agg(format('case when pg_column_size(%1$I) <= 32768 then %1$I end as %1$I', c.name), ', ')
        from mend._columns_of(relation) c where has_column_privilege(relation, c.place, 'select'));
    picked jsonb;
begin
    perform 'pragma:disable:security_warnings';
    execute format(
        $sql$
        select coalesce(jsonb_agg(to_jsonb(r)), '[]') from (
            select * from (select %s from %s where %s limit 100000) r order by hashint8(row_number() over ()) limit 40
        ) r
        $sql$,
        outputs, (mend._sample_of(relation, wanted)).item, wanted)
    into picked;
    return picked;
end;
$$;
