-- Whether the failures that have tripped everyone's lane are more than the trouble of one or two orgs, which get
-- circuits of their own: three orgs have failed since anyone last succeeded, or the rate is too high among the rest.
create or replace function mend._is_widespread(b mend._breaker, for_step text, since timestamptz) returns boolean
language plpgsql stable as $$
declare
    shared_lane constant text := mend._lane(b.org, null, for_step);
    last_success constant bigint := (
        select max(t.success_tick) from mend._tally t where t.meter_id = b.breaker_id and t.org = shared_lane);
begin
    return (
        select count(*) filter (where l.last_failure > last_success) >= 3 or (
            count(*) filter (where l.failures > 0 and not l.has_circuit) >= 3
            and sum(l.calls) filter (where not l.has_circuit) >= b.min_calls
            and sum(l.failures - l.calls * b.failure_rate) filter (where not l.has_circuit) >= 0)
        from (
            select
                max(t.failure_ticks[1]) as last_failure, sum(t.failures) filter (where t.bucket > since) as failures,
                sum(t.failures + t.successes) filter (where t.bucket > since) as calls,
                exists (
                    select from mend._circuit c
                    where c.breaker_id = b.breaker_id and coalesce(c.org, '') = split_part(t.org, chr(30), 1)
                        and c.step is not distinct from for_step
                ) as has_circuit
            from mend._tally t
            where t.meter_id = b.breaker_id and t.org <> shared_lane
                and split_part(t.org, chr(30), 2) = coalesce(for_step, '')
            group by t.org
        ) l
    ) is true;
end;
$$;
