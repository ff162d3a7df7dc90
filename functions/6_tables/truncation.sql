-- Detects that a job table has been truncated. After a TRUNCATE, new rows may have the keys of old ones, and would
-- inherit their tasks or pass for failures already handled. No trigger reports it, so it is inferred from the catalogs,
-- by comparing the table's storage with what mend._read_state recorded. A poll and the capture trigger both call
-- mend._notice_truncation before they ingest.

-- If the table has been truncated since its storage was recorded, treats every known row and the row of every open task
-- as deleted.
create or replace function mend._notice_truncation(q mend._queue, relation regclass) returns void
language plpgsql as $$
declare
    former constant oid[] := (select l.storage from mend._read_state l where l.queue_id = q.queue_id);
    present oid[];
    was_truncated boolean;
    ids bigint[];
begin
    if pg_trigger_depth() > 0 and former[1] is not distinct from pg_relation_filenode(relation) then
        return;
    end if;
    present := mend._storage_of(relation);

    -- VACUUM FULL and CLUSTER also make a new file, but they set reltuples, which TRUNCATE resets to -1. After
    -- pg_upgrade a table's file can be named after its oid. An unclear case counts as no TRUNCATE, since a wrong guess
    -- would have old failures retried.
    was_truncated := present[2:5] = former[2:5] and exists (
        select from pg_class c
        where c.oid = relation and c.relfilenode <> c.oid and c.relfilenode <> former[1]
            and (c.reltuples < 0 and c.relhasindex or present[6] <> former[6] and present[7] = former[7]));

    -- The trigger writes this row only after a TRUNCATE. The application's transaction would keep the row locked, and
    -- polls would skip the table until it ended.
    update mend._read_state l set storage = present
    where l.queue_id = q.queue_id and l.storage is distinct from present and (was_truncated or pg_trigger_depth() = 0);

    if was_truncated then
        ids := array(
            select t.task_id from mend._task t
            where t.queue_id = q.queue_id and t.closed_at is null and t.state <> 'compensating'
            for update);
        delete from mend._known_row k where k.queue_id = q.queue_id;
        delete from mend._pending_failure s where s.queue_id = q.queue_id and (s.origin = 'capture') = false;
        perform mend._lose_rows(ids);
    end if;
end;
$$;

-- The facts that tell a TRUNCATE from the other ways in which a table gets a new file, by position in the array:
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
