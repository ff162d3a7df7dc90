-- Whether a circuit has the credit for all the work that waits behind it, so that it holds nothing back.
create or replace function mend._is_caught_up(id bigint) returns boolean
language plpgsql set enable_seqscan = off as $$
declare
    moment constant timestamptz := mend.now();
    c record;
begin
    select s.breaker_id, s.org, s.site, s.step, s.credit into c from mend._circuit s where s.circuit_id = id;
    return c.credit >= 1000 or c.credit > 0 and not exists (
        select from mend._guard g
        cross join lateral (
            select t.org, t.site, t.step from mend._task t
            where t.queue_id = g.queue_id and t.closed_at is null and t.run_at <= moment
            union all
            select t.org, t.site, t.step from mend._task t
            where t.queue_id = g.queue_id and t.closed_at is null and t.run_at = 'infinity' and t.state = 'waiting'
        ) t
        where g.breaker_id = c.breaker_id and mend._covers(array[mend._scope(c.org, c.site)], t.org, t.site)
            and coalesce(t.step = c.step, true)
        offset c.credit);
end;
$$;
