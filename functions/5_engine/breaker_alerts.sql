-- The alerts that a circuit raises when it opens and when it closes.

-- Raises the alert that a locked circuit has opened or closed, unless is_announced shows that it has been raised. An
-- org's circuit raises no alert of opening while the shared circuit's alert stands. A null `q` stands for the first
-- queue behind the breaker.
create or replace function mend._alert_of_circuit(q mend._queue, b mend._breaker, c mend._circuit, is_open boolean)
returns void
language plpgsql as $$
declare
    name constant text := b.name || coalesce(' for ' || c.step, '');
begin
    if c.is_announced = is_open or is_open and c.org is distinct from b.org and c.forced is null
        and (mend._circuit_of(b.breaker_id, b.org, null, c.step)).is_announced
    then
        return;
    end if;

    update mend._circuit s set is_announced = is_open where s.circuit_id = c.circuit_id;
    perform mend._alert(
        case when is_open then 'breaker_opened' else 'breaker_closed' end,
        coalesce(q, mend._queue_by_id((
            select min(g.queue_id) from mend._breaker_binding g
            where g.breaker_id = b.breaker_id and coalesce(g.org = c.org, true)))),
        c.org, coalesce(c.site, b.site), null,
        case
            when is_open then format('Breaker %s is open, and work behind it waits', name)
            else format('Breaker %s is closed again after %s', name, date_trunc('second', mend.now() - c.opened_at))
        end,
        jsonb_strip_nulls(jsonb_build_object('breaker', b.name, 'step', c.step)),
        -- mend._uncount_failure finds the alert by this key, if it has to withdraw the circuit.
        case when c.opened_in = pg_current_xact_id() and c.forced is null and is_open and not c.has_relapsed
            then format('outage %s', c.circuit_id) end);
end;
$$;
