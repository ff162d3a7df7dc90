-- Makes ready for the looks at a table that has just been registered, or registered again.
create or replace function mend._start_looking(queue text, backfill boolean) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', null, null);
begin
    perform mend._require_door(q, 'table');
    insert into mend._look as l (queue_id, wants_backfill, began_at, looked_at, looked_in)
    values (q.queue_id, backfill is true, mend.now(), mend.now(), pg_current_xact_id())
    on conflict (queue_id) do update
    set wants_backfill = l.wants_backfill or excluded.wants_backfill, problem = null, is_usable = true;
end;
$$;
