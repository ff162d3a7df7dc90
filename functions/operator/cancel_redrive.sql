create or replace function mend.cancel_redrive(redrive_id bigint, reason text default null) returns integer
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r mend._redrive;
    q mend._queue;
begin
    select * into r from mend._redrive s where s.redrive_id = cancel_redrive.redrive_id;
    perform mend._authorize('operator', 'redrive ' || coalesce(redrive_id::text, 'NULL'), found, r.org, r.site);

    select * into r from mend._redrive s where s.redrive_id = r.redrive_id and s.state = 'releasing' for update;
    if not found then
        return 0;
    end if;

    q := mend._queue_by_id(r.queue_id);
    q.org := r.org;
    q.site := r.site;
    perform mend._log('cancel_redrive', q, reason, jsonb_build_object('redrive_id', redrive_id));
    return mend._end_redrive(r, 'cancelled');
end;
$$;

comment on function mend.cancel_redrive is
'Stops a redrive from releasing more, and returns how many tasks it leaves dead. Role: operator.';
