create or replace function mend.defer(task_id bigint, token bigint, delay interval, cost numeric default null)
returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t constant mend._task := mend._lock_lease(task_id, token);
begin
    perform mend._require(delay is not null, 'delay', delay, 'an interval');
    if cost is not null then
        perform mend._charge(array[task_id], array[mend._amount(cost, 'cost')], is_success => null);
    end if;
    perform mend._put_off(
        mend._queue_by_id(t.queue_id), array[task_id], mend.now() + mend._span(delay, 'delay'), has_tried => true);
    perform mend._linger(array[task_id]);
end;
$$;

comment on function mend.defer is
'Gives a leased task back, to be due after `delay`. It is not a failure and spends no attempt. `cost` is '
'what the attempt cost; left out, nothing. Role: worker.';
