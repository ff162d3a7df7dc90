-- Explains in words why a waiting task is not starting. mend._why_held serves `explain` and the stall reports, and
-- mend._describe_gate also serves `holds`. They ask the gates through the same functions as a claim does, but lock and
-- change nothing.

-- One sentence for each thing that keeps a waiting task from starting now.
create or replace function mend._why_held(q mend._queue, t mend._task) returns setof text
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    -- The places where a gate could hold the task. These are its start (''), its current step or kind of job, and each
    -- step without a checkpoint that has a breaker or limit binding, or on whose wait list the task is.
    steps constant text[] := array['', t.step] || array(
        select s.step from (
            select g.step from unnest(mend._enclosing(t.org, t.site)) o (scope)
            cross join lateral (
                select x.step from mend._breaker_binding x where x.queue_id = q.queue_id and x.scope = o.scope
                union
                select x.step from mend._limit_binding x where x.queue_id = q.queue_id and x.scope = o.scope
            ) g
            union
            select (l.gate).step from mend._wait_list l
            where mend._is_blocked(t) and l.queue_id = q.queue_id and (l.gate).step is not null and exists (
                select from mend._blocked_task p
                where (p.wait_list_id, p.due_since, p.task_id) = (l.wait_list_id, t.due_since, t.task_id))
        ) s
        where (mend._kind(q)).leases and not mend._checkpoints(t.task_id) ? s.step);
begin
    return query
    select format(
        '%s: it is due in %s.',
        case when t.class is null then 'schedule' else 'backoff' end, date_trunc('second', t.run_at - now))
    where t.run_at > now and not mend._is_blocked(t)
    union all
    select concat(d.kind, ': ', d.reason)
    from unnest(mend._gates(q, t.org, t.site, steps, t.failing_since is not null)) g
    cross join mend._describe_gate(g) d
    union all
    select case
        when r.holds_until > now and not mend._is_lifted(r.run_id)
            then format('%s: the sweep is on hold.', r.stop_reason)
        else 'budget: the sweep has spent its budget.'
    end
    from mend._run r
    where r.run_id = t.run_id
        and ((r.holds_until > now and not mend._is_lifted(r.run_id))
            or mend._affordable(jsonb_populate_record(r, '{"budget": null}')) = 0)
    union all
    select format('no poller: role %I has not called mend.%s in five minutes.', q.run_as, mend._served_by(q))
    where mend._served_by(q) is not null and not mend._has_live_poller(q)
    union all
    select 'trial: no worker has taken a requeued row, so further rows wait.'
    from mend._read_state l where l.queue_id = q.queue_id and l.held_since is not null
    union all
    select format('drift: %s.', problem)
    from mend._drift_of(q) problem
    where problem is not null;
end;
$$;

-- Describes a gate for users, with its kind, name, scope, reason and the time at which it may open. Returns no row if
-- the gate is holding nothing back.
create or replace function mend._describe_gate(gate mend._gate)
returns table (kind text, name text, org text, site text, reason text, opens_at timestamptz)
language plpgsql as $$
declare
    capacity constant mend._capacity := mend._capacity_at(gate, 1, '{}', is_taking => false);
    now constant timestamptz := mend.now();
    wait constant interval := date_trunc('second', nullif(capacity.opens_at, 'infinity') - now + interval '0.5 s');
begin
    opens_at := case when capacity.opens_at > now then nullif(capacity.opens_at, 'infinity') end;
    org := nullif(split_part(gate.part, chr(31), 1), '');
    site := nullif(split_part(gate.part, chr(31), 2), '');
    case gate.kind
        when 'pause' then
            kind := 'pause';
            select format(
                'the queue is paused%s%s. Call mend.resume.',
                ' for ' || nullif(concat_ws(' ', p.org, p.site), ''), ' (' || p.reason || ')')
            into reason
            from mend._pause p
            where p.queue_id = gate.id and p.scope = gate.part and p.paused_at is not null;
        when 'budget' then
            kind := 'budget';
            reason := case when capacity.slots = 0 then 'the retry budget is spent for this minute.' end;
        when 'circuit' then
            kind := 'breaker';
            select b.name, format('%s%s is %s.', b.name, ' for ' || nullif(concat_ws(' ', c.org, c.site, c.step), ''),
            case
                when c.forced is not null then 'forced open. Call mend.force_breaker'
                when c.probe_at > now then format('open, and probes in %s', wait)
                when c.credit = 0 then 'half open, and admits only probes'
                else format('in its slow start, and admits %s more', c.credit)
            end), coalesce(c.org, b.org), coalesce(c.site, b.site)
            into name, reason, org, site
            from mend._circuit c join mend._breaker b on b.breaker_id = c.breaker_id
            where c.circuit_id = gate.id and c.forced is distinct from 'closed'
                and (c.probe_at > now or not mend._is_caught_up(c.circuit_id));
        when 'limit' then
            kind := 'limit';
            select l.name, concat(l.name, ' for each ' || l.per) || case
                when capacity.opens_at > now
                    then format(' allows %s starts in %s. The next may start in %s.', l.rate, l.period, wait)
                else format(' allows %s at once. The next may start when one ends.', l.concurrency)
            end,
            coalesce(case when l.per <> 'step' then _describe_gate.org end, l.org),
            coalesce(case when l.per = 'site' then _describe_gate.site end, l.site)
            into name, reason, org, site
            from mend._limit l where l.limit_id = gate.id and capacity.slots = 0;
    end case;
    if reason is not null then
        return next;
    end if;
end;
$$;
