-- Gives this backend an empty count for a breaker or retry budget, and drops the counts that have had their day.
create or replace function mend._open_bucket(meter bigint, lane text, span interval, moment timestamptz) returns void
language plpgsql as $$
begin
    -- The last success stays, and the failures since: a streak has no time limit.
    delete from mend._tally t
    where (t.meter_id, t.org, t.bucket, t.backend) in (
        select s.meter_id, s.org, s.bucket, s.backend from mend._tally s
        where s.meter_id = meter and s.org = lane and s.bucket <= moment - span
            and (greatest(s.success_tick, s.failure_ticks[1]) = 0 or greatest(s.success_tick, s.failure_ticks[1]) < (
                select max(m.success_tick) from mend._tally m where m.meter_id = meter and m.org = lane))
        for update skip locked
    );

    insert into mend._tally (meter_id, org, bucket, backend)
    values (meter, lane, mend._bucket(span, moment), pg_backend_pid())
    on conflict do nothing;
end;
$$;
