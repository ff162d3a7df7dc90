create or replace function mend.report_failure(
    queue text,
    key text,
    message text,
    error_type text default null,
    code text default null,
    http_status integer default null,
    retry_after interval default null,
    class text default null,
    step text default null,
    traceback text default null,
    payload jsonb default null,
    title text default null,
    owner text default null,
    org text default null,
    site text default null
) returns mend.outcome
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
    return mend._report_by_key(
        q, mend._key(key),
        mend._error(q, null, message, error_type, code, http_status, retry_after, class, step, traceback,
            origin => case when not (mend._door(q)).leases then 'report' end),
        mend._document(payload, 'payload'), title, owner);
end;
$$;

comment on function mend.report_failure is
'Records one failed attempt of the work that `key` names, and decides what happens next. `class` '
'overrides the classifier, and `retry_after` is a lower bound on the wait. The retry is put back by '
'`poll` if a table is attached, and otherwise comes from `claim`. Role: worker.';
