create or replace function mend.run_wait(run_id bigint) returns interval
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run_id, must_be_running => false);
    moment constant timestamptz := mend.now();
    -- A gate that opens when other work ends cannot say when that will be.
    ask_at constant timestamptz := greatest(r.resumes_at, moment + interval '50 ms');
    is_passing constant boolean := case r.stop_reason
        when 'limit' then true
        when 'rate_limited' then r.refusals < 3
        -- A slow start, or a Retry-After that the breaker has heard too. An outage is for a later run.
        when 'breaker' then (r.refusals < 3 and r.waits_until > moment - interval '1 minute') or not exists (
            select from mend._circuit c
            join mend._breaker b on b.breaker_id = c.breaker_id
            where c.circuit_id = r.held_by and coalesce(c.next_hold, b.open_for) >= b.open_for)
    end;
begin
    -- A little over a minute, since so many limits are by the minute.
    if is_passing and r.status = 'running' and ask_at <= r.held_since + interval '70 s'
        and ask_at < coalesce(r.ends_at, 'infinity')
    then
        return ask_at - moment;
    end if;
    return null::interval;
end;
$$;

comment on function mend.run_wait is
'After `next_items` has returned nothing: how long to sleep before calling it again, or null if the run should '
'finish. A limit, a slow start or a Retry-After is worth about a minute, within the run''s time limit. Role: worker.';
