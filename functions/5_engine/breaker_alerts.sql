-- The alerts that a circuit raises when it opens and when it closes.

-- Raises the alert that a locked circuit has opened or closed, unless is_announced shows that it has been raised. An
-- org's circuit raises no alert of opening while the shared circuit's alert stands. A null `q` stands for the first
-- queue behind the breaker.
create or replace function mend._alert_of_circuit(q mend._queue, b mend._breaker, c mend._circuit, is_open boolean)
returns void
language plpgsql as $$
declare
    name constant text := b.name || coalesce(' for ' || c.step, '');
    for_site constant text := coalesce(c.site, b.site);
    detail constant jsonb := jsonb_build_object('breaker', b.name, 'step', c.step);
    f mend._failure;
begin
    if c.is_announced = is_open or is_open and c.org is distinct from b.org and c.forced is null
        and (mend._circuit_of(b.breaker_id, b.org, null, c.step)).is_announced
    then
        return;
    end if;

    update mend._circuit s set is_announced = is_open where s.circuit_id = c.circuit_id;
    q := coalesce(q, mend._queue_by_id((
        select min(g.queue_id) from mend._breaker_binding g
        where g.breaker_id = b.breaker_id and coalesce(g.org = c.org, true))));
    if not is_open then
        perform mend._end_page(q, 'breaker_opened', c.circuit_id, mend._alert_payload(
            'breaker_closed', q, c.org, for_site, null,
            format('Breaker %s is closed again after %s', name, date_trunc('second', mend.now() - c.opened_at)),
            jsonb_strip_nulls(detail)));
        return;
    end if;

    if c.forced is null then
        f := mend._failure_behind(b, c);
    end if;
    perform mend._owe_page(
        q, c.circuit_id,
        jsonb_build_array(b.breaker_id, c.step, case
            when f.task_id is not null then mend.fingerprint(f.message, f.error_type, f.code, f.http_status) end),
        mend._alert_payload(
            'breaker_opened', q, c.org, for_site, null, format('Breaker %s is open, and work behind it waits', name),
            jsonb_strip_nulls(detail || jsonb_build_object('message', f.message, 'error_type', f.error_type))),
        -- mend._uncount_failure finds the alert by this key, if it has to withdraw the circuit.
        case when c.opened_in = pg_current_xact_id() and c.forced is null and not c.has_relapsed
            then format('outage %s', c.circuit_id) end);
end;
$$;

-- A recent failure of the calls that a circuit holds, for its page to quote, or null. An org's failures are found
-- through its own tasks, so that the search does not read those of every other org.
create or replace function mend._failure_behind(b mend._breaker, c mend._circuit) returns mend._failure
language plpgsql as $$
declare
    since constant timestamptz := mend.now() - greatest(b.sample_window, interval '1 hour');
begin
    return (
        select r.f from mend._breaker_binding g
        cross join lateral (
            (
                select s as f from mend._failure s
                where c.org is null and s.queue_id = g.queue_id and s.failed_at > since
                order by s.failed_at desc limit 1000
            )
            union all
            (
                select x.f from mend._task t
                cross join lateral (
                    select s as f from mend._failure s where s.task_id = t.task_id and s.seq = t.failures offset 0
                ) x
                where t.org = c.org and t.queue_id = g.queue_id and t.failures > 0 and t.closed_at is null
                    and (x.f).failed_at > since
                limit 1000
            )
        ) r
        where g.breaker_id = b.breaker_id and (r.f).class <> 'permanent'
            and mend._covers(array[g.scope], (r.f).org, (r.f).site) and coalesce((r.f).site = c.site, c.site is null)
            and (coalesce(c.step, g.step) is null
                or coalesce(c.step, g.step) in ((r.f).step, mend._step_base_name((r.f).step)))
        order by (r.f).failed_at desc, (r.f).task_id desc
        limit 1);
end;
$$;
