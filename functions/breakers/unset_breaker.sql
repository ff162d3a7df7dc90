create or replace function mend.unset_breaker(
    queue text,
    step text default null,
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
    former_id bigint;
    was_set boolean;
begin
    perform from mend._queue s where s.queue_id = q.queue_id for no key update;
    former_id := mend._breaker_at(q, step);
    was_set := mend._unset('unset_breaker', 'mend._guard', q, jsonb_build_object('step', step), reason);
    perform mend._drop_unused_breakers(array[former_id]);
    return was_set;
end;
$$;

comment on function mend.unset_breaker is
'Takes a queue or step out from behind its breaker. A breaker with nothing behind it is dropped. Role: '
'admin.';
