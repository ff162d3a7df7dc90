-- After a TRUNCATE, new rows may have the keys of old ones. So if there has been one, every row that was known is gone.
create or replace function mend._notice_truncation(q mend._queue, relation regclass) returns void
language plpgsql as $$
declare
    former constant oid[] := (select l.storage from mend._look l where l.queue_id = q.queue_id);
    present oid[];
    was_truncated boolean;
    ids bigint[];
begin
    if pg_trigger_depth() > 0 and former[1] is not distinct from pg_relation_filenode(relation) then
        return;
    end if;
    present := mend._storage_of(relation);

    -- VACUUM FULL and CLUSTER also make a new file, but count the rows that they put in it. After pg_upgrade a table
    -- can have the file of its own oid. In doubt it was not truncated, or old failures would be retried.
    was_truncated := present[2:5] = former[2:5] and exists (
        select from pg_class c
        where c.oid = relation and c.relfilenode <> c.oid and c.relfilenode <> former[1]
            and (c.reltuples < 0 and c.relhasindex or present[6] <> former[6] and present[7] = former[7]));

    -- The application's transaction would keep the poller from its turn.
    update mend._look l set storage = present
    where l.queue_id = q.queue_id and l.storage is distinct from present and (was_truncated or pg_trigger_depth() = 0);

    if was_truncated then
        ids := array(
            select t.task_id from mend._task t
            where t.queue_id = q.queue_id and t.closed_at is null and t.state <> 'compensating'
            for update);
        delete from mend._known_row k where k.queue_id = q.queue_id;
        delete from mend._sighting s where s.queue_id = q.queue_id and (s.origin = 'capture') = false;
        perform mend._lose_rows(ids);
    end if;
end;
$$;
