create or replace function mend.unset_limit(
    queue text,
    step text default null,
    name text default null,
    org text default null,
    site text default null,
    reason text default null
) returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', org, site);
    ids constant bigint[] := array(
        select g.limit_id from mend._limited g where g.queue_id = q.queue_id and g.scope = mend._scope(q.org, q.site));
    was_set boolean;
begin
    select bool_or(mend._unset(
        'unset_limit', 'mend._limited', q, jsonb_build_object('step', step, 'limit_id', l.limit_id), reason))
    into was_set
    from mend._limit l
    where coalesce(l.name = unset_limit.name, true) and l.limit_id = any (ids);
    perform mend._drop_unused_limits(ids);
    return was_set is true;
end;
$$;

comment on function mend.unset_limit is
'Takes a queue, or the `step` that is named, out from under the limit of this `name` or all of its limits. '
'Role: admin.';
