-- How many rows this backend has lately read from a table and its partitions without an index.
create or replace function mend._rows_scanned(relation regclass) returns bigint
language plpgsql as $$
begin
    return (
        select sum(pg_stat_get_xact_tuples_returned(r.relid))::bigint
        from (select relation union select p.relid from pg_partition_tree(relation) p) r (relid)
    );
end;
$$;
