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

-- Counts are kept in tenths of their window.
create or replace function mend._bucket(span interval, moment timestamptz) returns timestamptz
language sql immutable as $$
    select pg_catalog.date_bin(span / 10, moment, 'epoch');
$$;

-- The part of a breaker's traffic that an org, site and step make up, as mend._tally has it. All of it is ''.
create or replace function mend._lane(org text, site text, step text) returns text
language sql immutable as $$
    select coalesce(org, '') || coalesce(chr(31) || site, '') || coalesce(chr(30) || step, '');
$$;

-- Drops the counts of breakers and retry budgets that are gone.
create or replace function mend._drop_counts(meters bigint[]) returns void
language sql as $$
    delete from mend._tally as t where t.meter_id = any(meters);
$$;
