create or replace function mend._tally_successes(meter bigint, lane text, span interval, n integer) returns void
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
begin
    loop
        update mend._tally t
        set successes = t.successes + n, success_tick = nextval('mend._tick'), failure_ticks = '{}'
        where (t.meter_id, t.org, t.bucket, t.backend) = (meter, lane, mend._bucket(span, moment), pg_backend_pid());
        exit when found;
        perform mend._open_bucket(meter, lane, span, moment);
    end loop;
end;
$$;
