-- Works out the pieces of SQL for a table whose source, and watch if it has one, are filled in.
create or replace function mend._table_of(t mend._table) returns mend._table
language plpgsql as $$
declare
    w constant mend._watch := case when (t.watch).key_from is null then mend._as_watch(t.source) else t.watch end;
    relation constant regclass := mend._relation(t.source);
    columns constant text[] := mend._key_columns(relation, w.key_from);
    -- A row that is done or cancelled is that, whatever else it says.
    -- postgres_fdw sends IS DISTINCT FROM to a shard, but not IS NOT TRUE.
    is_ours constant text := format(
        '%s and %s is distinct from true and %s is distinct from true',
        mend._expression(w.only_when, 'boolean', 'true'),
        mend._expression(w.done_when, 'boolean'), mend._expression(w.cancelled_when, 'boolean'));
    failed constant text := mend._expression(w.failed_when, 'boolean');
    running_since constant text := mend._expression(
        case when w.stuck_after is not null then w.running_since end, 'timestamptz');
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

    -- A key of several columns is written as a JSON array. With a null in it, it is no key.
    t.key := case
        when cardinality(t.key_parts) = 1 then format($sql$nullif(concat(%s), '')$sql$, t.key_parts[1])
        else format(
            'case when num_nulls(%s) = 0 then to_jsonb(array[concat(%s)])::text end',
            array_to_string(t.key_parts, ', '), array_to_string(t.key_parts, '), concat('))
    end;
    t.org := mend._name_from(w.org_from);
    t.is_failed := format('(%s and %s)', failed, is_ours);
    t.is_stuck := format(
        '(%s < %L and %s is distinct from true and %s)',
        running_since, case when w.stuck_after is not null then mend.now() - w.stuck_after end, failed, is_ours);
    t.mark := format(
        'case when %s then %s else %s end', failed, mend._expression(w.failed_since, 'timestamptz'), running_since);
    return t;
end;
$$;
