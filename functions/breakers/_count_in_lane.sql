-- Counts calls in a lane that has no circuit, and opens one if they trip the breaker or ask for a wait.
create or replace function mend._count_in_lane(
    q mend._queue, b mend._breaker, c mend._call, n integer, is_shared boolean
)
returns void
language plpgsql as $$
declare
    lane constant text := mend._lane(case when is_shared then b.org else c.org end, c.site, c.step);
    moment timestamptz;
    has_tripped boolean;
begin
    if c.class is null then
        perform mend._tally_successes(b.breaker_id, lane, b.sample_window, n);
        return;
    elsif c.class = 'permanent' then
        return;
    end if;

    moment := mend.now();
    loop
        update mend._tally t
        set failures = t.failures + n,
            failure_ticks = (array_fill(nextval('mend._tick'), array[n]) || t.failure_ticks)[1:1000]
        where (t.meter_id, t.org, t.bucket, t.backend)
            = (b.breaker_id, lane, mend._bucket(b.sample_window, moment), pg_backend_pid());
        exit when found;
        perform mend._open_bucket(b.breaker_id, lane, b.sample_window, moment);
    end loop;

    has_tripped := mend._has_tripped(b, lane, since => moment - b.sample_window);
    if has_tripped or c.retry_after is not null then
        if is_shared and c.org is distinct from b.org then
            if not mend._is_widespread(b, c.step, since => moment - b.sample_window) then
                return;
            end if;
            c.org := b.org;
        end if;
        perform mend._trip(q, b, c, has_tripped);
    end if;
end;
$$;
