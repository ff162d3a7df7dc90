-- Ends a locked circuit, forgets the failures that opened it, and wakes the work behind it.
create or replace function mend._close_circuit(c mend._circuit) returns void
language plpgsql as $$
begin
    delete from mend._circuit s where s.circuit_id = c.circuit_id;
    delete from mend._echo e where e.circuit_id = c.circuit_id;
    delete from mend._tally t
    where t.ctid = any (array(
        select s.ctid from mend._tally s
        where s.meter_id = c.breaker_id and s.org = mend._lane(c.org, c.site, c.step)
        for update skip locked));

    perform mend._wake(s) from mend._queue s
    where s.queue_id in (select g.queue_id from mend._guard g where g.breaker_id = c.breaker_id);
end;
$$;
