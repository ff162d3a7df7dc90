-- Makes the capture triggers of a queue match its source: on that table, or nowhere.
--
-- They are row triggers with WHEN, which cost an unrelated UPDATE almost nothing and, unlike statement
-- triggers, see writes made straight to a partition. There is none on DELETE, because a row that moves
-- between partitions would look deleted; the poller finds deleted rows itself.
-- Not for gateways: it changes the triggers of the table that it is given.
create or replace function mend._place_triggers(s mend._source) returns void
language plpgsql as $$
declare
    names constant text[] := mend._trigger_names(s);
    relation constant regclass := case when s.capture then mend._relation(s) end;
    reported constant text := mend._has_status(s, 'new', s.failed_statuses || s.done_statuses);
    former record;
begin
    for former in
        select t.tgname, t.tgrelid::regclass as relation from pg_catalog.pg_trigger t
        where t.tgname = any (names) and t.tgfoid = 'mend._capture'::regproc and t.tgparentid = 0
            and t.tgrelid is distinct from relation
            and (
                select pg_has_role(c.relowner, 'usage') or c.oid = s.last_oid
                from pg_catalog.pg_class c
                where c.oid = t.tgrelid
            )
    loop
        execute format('drop trigger %I on %s', former.tgname, former.relation);
    end loop;

    if relation is not null then
        execute format(
            'create or replace trigger %I after insert on %s for each row when (%s) execute function mend._capture(%L)',
            names[1], relation, reported, s.queue_id);
        execute format(
            'create or replace trigger %I after update on %s for each row '
            'when (old.%5$I is distinct from new.%5$I and %3$s) '
            'execute function mend._capture(%L)',
            names[2], relation, reported, s.queue_id, s.status_column);
    end if;
end;
$$;
