-- Keeps the counts of recent calls that breakers and retry budgets read, in mend._call_count. There is a row for each
-- counter (a breaker, a retry budget or a queue), partition, time bucket and backend. A backend adds only to its own
-- rows, so counting never waits for a lock, and readers sum the rows. The sequence mend._tick puts the calls of all
-- backends in one order, which is how failures in a row are recognized. breaker_calls.sql and retry_budgets.sql do the
-- rest of the counting.

-- Adds `n` successes to this backend's current bucket, and ends the partition's run of failures. `span` is the length
-- of the counter's window.
create or replace function mend._count_successes(counter bigint, for_partition text, span interval, n integer)
returns void
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
begin
    loop
        update mend._call_count t
        set successes = t.successes + n, success_tick = nextval('mend._tick'), failure_ticks = '{}'
        where (t.counter_id, t.partition_key, t.bucket, t.backend)
            = (counter, for_partition, mend._bucket(span, now), pg_backend_pid());
        exit when found;
        perform mend._open_bucket(counter, for_partition, span, now);
    end loop;
end;
$$;

-- Inserts this backend's row for the current bucket, and deletes the partition's buckets that have left the window.
create or replace function mend._open_bucket(counter bigint, for_partition text, span interval, now timestamptz)
returns void
language plpgsql as $$
begin
    -- Keep the bucket with the last success, and those with failures since. Failures in a row have no time limit.
    delete from mend._call_count t
    where (t.counter_id, t.partition_key, t.bucket, t.backend) in (
        select s.counter_id, s.partition_key, s.bucket, s.backend from mend._call_count s
        where s.counter_id = counter and s.partition_key = for_partition and s.bucket <= now - span
            and (greatest(s.success_tick, s.failure_ticks[1]) = 0 or greatest(s.success_tick, s.failure_ticks[1]) < (
                select max(m.success_tick) from mend._call_count m
                where m.counter_id = counter and m.partition_key = for_partition))
        for update skip locked
    );

    insert into mend._call_count (counter_id, partition_key, bucket, backend)
    values (counter, for_partition, mend._bucket(span, now), pg_backend_pid())
    on conflict do nothing;
end;
$$;

-- The start of the bucket that contains `now`. A bucket is a tenth of the window.
create or replace function mend._bucket(span interval, now timestamptz) returns timestamptz
language sql immutable as $$
    select pg_catalog.date_bin(span / 10, now, 'epoch');
$$;

-- The value of mend._call_count.partition_key for an org, site and step. With none of them it is ''.
create or replace function mend._partition_key(org text, site text, step text) returns text
language sql immutable as $$
    select coalesce(org, '') || coalesce(chr(31) || site, '') || coalesce(chr(30) || step, '');
$$;

-- Deletes the counts of breakers, retry budgets and queues that have been dropped.
create or replace function mend._drop_counts(counters bigint[]) returns void
language sql as $$
    delete from mend._call_count as t where t.counter_id = any(counters);
$$;
