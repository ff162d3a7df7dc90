-- Whether the counts of all backends show too high a rate of failures, or too many in a row.
create or replace function mend._has_tripped(b mend._breaker, lane text, since timestamptz) returns boolean
language plpgsql stable as $$
declare
    failed float8;
    calls float8;
    longest_streak bigint;
begin
    select
        sum(t.failures::float8) filter (where t.bucket > since),
        sum((t.failures + t.successes)::float8) filter (where t.bucket > since),
        sum(cardinality(t.failure_ticks))
    into failed, calls, longest_streak
    from mend._tally t
    where t.meter_id = b.breaker_id and t.org = lane;

    if calls >= b.min_calls and failed >= calls * b.failure_rate::float8 then
        return true;
    elsif longest_streak < b.failures then
        return false;
    end if;

    return b.failures <= (
        select count(*) from mend._tally t, unnest(t.failure_ticks) tick
        where t.meter_id = b.breaker_id and t.org = lane
            and tick > (select max(m.success_tick) from mend._tally m where m.meter_id = b.breaker_id and m.org = lane)
    );
end;
$$;
