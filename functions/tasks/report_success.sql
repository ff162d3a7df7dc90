create or replace function mend.report_success(
    queue text,
    key text,
    org text default null,
    site text default null
) returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'worker', org, site);
begin
    if key is null then
        perform mend._require(false, 'key', key, 'text that names the work, such as its id');
    end if;
    return mend._succeed_by_key(q, mend._key(key), is_capture => false);
end;
$$;

comment on function mend.report_success is
'Closes the key''s open task as `succeeded`, and returns whether there was one. Either way it counts '
'toward the queue''s breaker and retry budget. Role: worker.';
