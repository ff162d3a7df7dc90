-- The file of a table, and the file and type of the sequence that it owns. TRUNCATE gives the table a new file, and
-- RESTART IDENTITY the sequence.
create or replace function mend._storage_of(relation regclass) returns oid[]
language plpgsql stable as $$
begin
    return pg_relation_filenode(relation) || (
        select array[pg_relation_filenode(s.seqrelid), s.seqtypid]
        from pg_catalog.pg_depend d
        join pg_catalog.pg_sequence s on s.seqrelid = d.objid
        where d.refclassid = 'pg_class'::regclass and d.refobjid = relation and d.classid = 'pg_class'::regclass
        order by d.refobjsubid
        limit 1);
end;
$$;
