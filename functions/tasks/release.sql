create or replace function mend.release(task_ids bigint[], tokens bigint[]) returns integer
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    batch record;
    released integer := 0;
begin
    for batch in select * from mend._lock_leases(task_ids, tokens) loop
        perform mend._put_off(mend._queue_by_id(batch.queue_id), batch.task_ids, mend.now());
        perform mend._linger(batch.task_ids);
        released := released + cardinality(batch.task_ids);
    end loop;
    return released;
end;
$$;

comment on function mend.release is
'Gives back leased tasks or items that were not started, due at once and with no attempt or budget spent. '
'Returns how many were still the caller''s. Role: worker.';
