-- Makes the capture triggers of a queue match its source: on that table, or nowhere.
--
-- They are row triggers with WHEN, which cost an unrelated UPDATE almost nothing and, unlike statement
-- triggers, see writes made straight to a partition. There is none on DELETE, because a row that moves
-- between partitions would look deleted; the poller finds deleted rows itself.
--
-- Every writer of the table queues up behind a request for its lock, so this soon gives up.
-- Not for gateways: it changes the triggers of the table that it is given.
create or replace function mend._place_triggers(s mend._source) returns void
language plpgsql set lock_timeout = '400ms' as $$
declare
    names constant text[] := mend._trigger_names(s);
    relation constant regclass := case when s.capture then mend._relation(s) end;
    has_changed constant text := format('old.%1$s is distinct from new.%1$s and ', quote_ident(s.status_column));
    former record;
    wanted record;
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

    for wanted in
        select * from (values
            (names[1], 'insert', '', s.failed_statuses || s.done_statuses, 'any'),
            (names[2], 'update', has_changed, s.failed_statuses, 'failed'),
            (names[3], 'update', has_changed, s.done_statuses, 'done')
        ) v (name, event, condition, statuses, kind)
        where relation is not null
    loop
        -- Every row's WHEN is tested before any trigger runs, so the setting ends up naming the last.
        perform 'pragma:disable:security_warnings';
        execute format(
            'create or replace trigger %I after %s on %s for each row '
            'when (%s%s and set_config(%L, new.ctid::text, true) is not null) execute function mend._capture(%L, %L)',
            wanted.name, wanted.event, relation, wanted.condition, mend._has_status(s, 'new', wanted.statuses),
            'mend.last_row_' || s.queue_id, s.queue_id, wanted.kind);
    end loop;
exception when lock_not_available then
    raise exception 'table %.% is in use by a transaction that is still open', s.schema_name, s.table_name
        using errcode = 'lock_not_available',
            hint = 'Nothing was changed. Try again when that has ended. mend.watch needs no such lock.';
end;
$$;
