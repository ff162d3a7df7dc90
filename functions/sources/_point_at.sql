-- A source with its name set to that of a relation.
create or replace function mend._point_at(s mend._source, relation regclass) returns mend._source
language plpgsql stable as $$
begin
    select n.nspname::text, c.relname::text, c.oid into s.schema_name, s.table_name, s.last_oid
    from pg_catalog.pg_class c
    join pg_catalog.pg_namespace n on n.oid = c.relnamespace
    where c.oid = relation and c.relkind in ('r', 'p', 'v', 'm', 'f')
        and c.relpersistence <> 't' and n.nspname <> 'mend';
    perform mend._require(found, 'source', relation::text, 'a lasting table or view of your own');
    return s;
end;
$$;
