-- Takes this backend's latest failure back out of the counts of the breakers over a task. A circuit that this
-- transaction opened, and that the counts no longer justify, goes too: nobody has seen it or its alert.
create or replace function mend._uncount_failure(f mend._failure) returns void
language plpgsql as $$
declare
    counted record;
    c mend._circuit;
begin
    for counted in
        select distinct on (s.meter_id, s.org) s.meter_id, s.org, s.bucket, b as breaker
        from unnest(mend._enclosing(f.org, f.site)) o (scope)
        cross join lateral (select * from mend._guard x where x.queue_id = f.queue_id and x.scope = o.scope offset 0) g
        join mend._breaker b on b.breaker_id = g.breaker_id
        join mend._tally s on s.meter_id = g.breaker_id
        where f.class <> 'permanent'
            and (g.step is null or g.step = f.step)
            and split_part(split_part(s.org, chr(30), 1), chr(31), 1) in ('', f.org)
            and split_part(s.org, chr(30), 2) in ('', f.step)
            and s.backend = pg_backend_pid() and s.failure_ticks <> '{}'
        order by s.meter_id, s.org, s.failure_ticks[1] desc
    loop
        update mend._tally t
        set failures = t.failures - 1, failure_ticks = t.failure_ticks[2:]
        where (t.meter_id, t.org, t.bucket, t.backend)
            = (counted.meter_id, counted.org, counted.bucket, pg_backend_pid());

        delete from mend._circuit s
        where s.breaker_id = counted.meter_id and mend._lane(s.org, s.site, s.step) = counted.org
            and s.opened_in = pg_current_xact_id() and s.forced is null
            and not mend._has_tripped(counted.breaker, counted.org, mend.now() - (counted.breaker).sample_window)
        returning * into c;
        if found then
            perform mend._delete_tasks(array[mend._task_of_key(0, c.org, format('outage %s', c.circuit_id))]);
        end if;
    end loop;
end;
$$;
