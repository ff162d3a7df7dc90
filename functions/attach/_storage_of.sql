-- What tells a TRUNCATE from the other ways in which a table gets a new file:
--
--   1    The table's file.
--   2-5  Its oid, TOAST table, persistence and tablespace. TRUNCATE changes none, but a restore or ALTER TABLE does.
--   6    The file of the sequence that it owns, which RESTART IDENTITY and ALTER SEQUENCE both replace.
--   7    The version of that sequence's definition, which only ALTER SEQUENCE changes.
create or replace function mend._storage_of(relation regclass) returns oid[]
language plpgsql stable as $$
begin
    return (
        select array[
            pg_relation_filenode(c.oid), c.oid, c.reltoastrelid, ascii(c.relpersistence::text)::oid, c.reltablespace]
        from pg_catalog.pg_class c
        where c.oid = relation
    ) || (
        select array[pg_relation_filenode(s.seqrelid), s.xmin::text::oid]
        from pg_catalog.pg_depend d
        join pg_catalog.pg_sequence s on s.seqrelid = d.objid
        where d.refclassid = 'pg_class'::regclass and d.refobjid = relation and d.classid = 'pg_class'::regclass
        order by d.refobjsubid
        limit 1);
end;
$$;
