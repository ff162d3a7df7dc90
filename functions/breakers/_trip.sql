-- Opens a circuit for the lane of a failed call. If only its Retry-After asks for that, it is a hold that nobody
-- need hear of yet.
create or replace function mend._trip(q mend._queue, b mend._breaker, c mend._call, has_tripped boolean) returns void
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    opened mend._circuit;
begin
    -- If the breaker is locked, another failure is opening it.
    perform from mend._breaker s where s.breaker_id = b.breaker_id for no key update skip locked;
    if not found or (mend._circuit_of(b.breaker_id, b.org, null, null)).forced = 'closed' then
        return;
    end if;

    opened.probe_at := moment + b.open_for;
    if c.retry_after is not null then
        select sum(t.successes)::integer, min(t.bucket) into opened.cycle_successes, opened.cycle_at from mend._tally t
        where t.meter_id = b.breaker_id and t.org = mend._lane(c.org, c.site, c.step)
            and t.bucket > moment - b.sample_window;
        opened := mend._heed(opened, c.retry_after, moment);
    end if;

    insert into mend._circuit (
        breaker_id, org, site, step, opened_at, opened_in, troubled_at, probe_at, streak,
        credit, has_answered, ceiling, cycle, cycle_at)
    values (
        b.breaker_id, c.org, c.site, c.step, moment, pg_current_xact_id(), moment, opened.probe_at,
        case when has_tripped then b.failures else 1 end,
        -- What succeeded so far may have been a burst that it will not allow again, so this starts slowly.
        (opened.ceiling is not null)::integer, opened.ceiling is not null,
        opened.ceiling, opened.cycle, opened.cycle_at)
    on conflict do nothing
    returning * into opened;
    if found and has_tripped then
        perform mend._announce(q, b, opened, is_open => true);
    end if;
end;
$$;
