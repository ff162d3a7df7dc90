-- The statements that make a look read only the rows that it is after.
create or replace function mend._index_for(t mend._table) returns text
language plpgsql stable as $$
declare
    w constant mend._watch := t.watch;
    create_index constant text := format(
        'create index %son %I.%I',
        (select 'concurrently ' from pg_catalog.pg_class c where c.oid = t.relation and c.relkind <> 'p'),
        (t.source).schema_name, (t.source).table_name);
    -- With the time in it, the index also finds the newest failures.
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
