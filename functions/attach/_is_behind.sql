-- Whether a table has a whole poll's worth of work waiting already.
create or replace function mend._is_behind(queue text, most integer) returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._table_queue(queue, mend._scopes('worker'));
    moment constant timestamptz := mend.now();
begin
    return exists (select from mend._sighting s where s.queue_id = q.queue_id and (s.origin = 'capture') = false)
        or exists (
            select from mend._task t where t.queue_id = q.queue_id and t.closed_at is null and t.run_at <= moment
            offset greatest(most - 1, 0));
end;
$$;
