-- What is known of the row with this key, if anything. The fence keeps it a lookup.
create or replace function mend._known(queue bigint, for_org text, for_key text) returns setof mend._known_row
language sql stable as $$
    select * from mend._known_row as k
    where k.queue_id = queue and k.key = mend._indexable(for_key) and k.org = coalesce(for_org, '')
    offset 0;
$$;

-- Whether a row that is failed, with this mark, has failed since it was last dealt with.
create or replace function mend._is_new_failure(known mend._known_row, row_time timestamptz) returns boolean
language sql immutable as $$
    select known.key is null or known.is_gone or coalesce(row_time > known.row_time, num_nonnulls(row_time, known.row_time) = 1);
$$;

-- Notes that the failures of these rows have been dealt with. The arrays run parallel.
create or replace function mend._remember_rows(
    queue bigint, keys text[], orgs text[], row_times timestamptz[], are_stuck boolean[] default null
)
returns void
language plpgsql as $$
begin
    insert into mend._known_row as k (queue_id, key, org, row_time, is_stuck)
    select queue, mend._indexable(u.key) collate "C", coalesce(u.org, ''), max(u.row_time), bool_or(u.is_stuck is true)
    from unnest(keys, orgs, row_times, are_stuck) u (key, org, row_time, is_stuck)
    group by 2, 3
    on conflict (queue_id, key, org) do update set row_time = excluded.row_time, is_gone = false, is_stuck = excluded.is_stuck
    where k.is_gone or (k.row_time, k.is_stuck) is distinct from (excluded.row_time, excluded.is_stuck);
end;
$$;

-- After a TRUNCATE, new rows may have the keys of old ones. So if there has been one, every row that was known is gone.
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

    -- VACUUM FULL and CLUSTER also make a new file, but count the rows that they put in it. After pg_upgrade a table
    -- can have the file of its own oid. In doubt it was not truncated, or old failures would be retried.
    was_truncated := present[2:5] = former[2:5] and exists (
        select from pg_class c
        where c.oid = relation and c.relfilenode <> c.oid and c.relfilenode <> former[1]
            and (c.reltuples < 0 and c.relhasindex or present[6] <> former[6] and present[7] = former[7]));

    -- The application's transaction would keep the poller from its turn.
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

-- The rows of these locked tasks have vanished. A dead letter stays, since its work was never done and a person
-- should know. The others close.
create or replace function mend._lose_rows(ids bigint[]) returns void
language plpgsql as $$
declare
    dead constant bigint[] := array(
        select t.task_id from mend._task t where t.task_id = any (ids) and t.state = 'dead');
begin
    perform mend._annotate(dead, 'Its row is gone, so there is nothing to run again.');
    insert into mend._known_row (queue_id, key, org, is_gone)
    select t.queue_id, mend._indexable(t.key), coalesce(t.org, ''), true from mend._task t where t.task_id = any (dead)
    on conflict (queue_id, key, org) do update set is_gone = true;

    ids := mend._without(ids, dead);
    perform mend._forget_rows(ids), mend._close(ids, 'cancelled', 'Its row was deleted.');
end;
$$;

-- The rows of these tasks are failed no more, so a failure that is seen in one from now on is a new one.
create or replace function mend._forget_rows(ids bigint[]) returns void
language plpgsql as $$
begin
    delete from mend._known_row k
    where k.ctid = any (array(
        select (
            select s.ctid from mend._known_row s
            where (s.queue_id, s.key, s.org) = (t.queue_id, mend._indexable(t.key), coalesce(t.org, '')))
        from mend._task t
        where t.task_id = any (ids)));
end;
$$;
