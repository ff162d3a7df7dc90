create or replace function mend._count_successes(counter bigint, lane text, span interval, n integer) returns void
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
begin
    loop
        update mend._call_count t
        set successes = t.successes + n, success_tick = nextval('mend._tick'), failure_ticks = '{}'
        where (t.counter_id, t.partition_key, t.bucket, t.backend) = (counter, lane, mend._bucket(span, now), pg_backend_pid());
        exit when found;
        perform mend._open_bucket(counter, lane, span, now);
    end loop;
end;
$$;

-- Gives this backend an empty count for a breaker or retry budget, and drops the counts that have had their day.
create or replace function mend._open_bucket(counter bigint, lane text, span interval, now timestamptz) returns void
language plpgsql as $$
begin
    -- The last success stays, and the failures since: a streak has no time limit.
    delete from mend._call_count t
    where (t.counter_id, t.partition_key, t.bucket, t.backend) in (
        select s.counter_id, s.partition_key, s.bucket, s.backend from mend._call_count s
        where s.counter_id = counter and s.partition_key = lane and s.bucket <= now - span
            and (greatest(s.success_tick, s.failure_ticks[1]) = 0 or greatest(s.success_tick, s.failure_ticks[1]) < (
                select max(m.success_tick) from mend._call_count m where m.counter_id = counter and m.partition_key = lane))
        for update skip locked
    );

    insert into mend._call_count (counter_id, partition_key, bucket, backend)
    values (counter, lane, mend._bucket(span, now), pg_backend_pid())
    on conflict do nothing;
end;
$$;

-- Counts are kept in tenths of their window.
create or replace function mend._bucket(span interval, now timestamptz) returns timestamptz
language sql immutable as $$
    select pg_catalog.date_bin(span / 10, now, 'epoch');
$$;

-- The part of a breaker's traffic that an org, site and step make up, as mend._call_count has it. All of it is ''.
create or replace function mend._partition_key(org text, site text, step text) returns text
language sql immutable as $$
    select coalesce(org, '') || coalesce(chr(31) || site, '') || coalesce(chr(30) || step, '');
$$;

-- Drops the counts of breakers and retry budgets that are gone.
create or replace function mend._drop_counts(counters bigint[]) returns void
language sql as $$
    delete from mend._call_count as t where t.counter_id = any(counters);
$$;
