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
