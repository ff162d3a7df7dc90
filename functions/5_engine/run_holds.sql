-- Holds a whole sweep when one item's failure shows that the next items would fail too. A hold is a time on the row of
-- mend._run that met the failure, holds_until for `auth` and `quota` or waits_until for `rate_limited`. Until then,
-- `next_items` hands out nothing to any run of that sweep and org. The failure path in fail.sql sets holds, and
-- `resume` and `redrive` lift them. Their transaction may stay open, and a lock on a run would stop all its items, so
-- they only note the run in mend._lifted_hold. Whatever reads a hold must therefore ask mend._is_lifted.

-- Stops the runs of those of these tasks that failed as `auth` or `quota`, and holds the sweep for the delay of that
-- class's policy. No other item could succeed without credentials or quota.
create or replace function mend._hold_runs(q mend._queue, ids bigint[]) returns void
language plpgsql as $$
begin
    perform mend._clear_lifted_holds(t.run_id) from mend._task t
    where t.task_id = any (ids) and t.class in ('auth', 'quota') and t.run_id is not null;
    update mend._run r
    set stop_reason = t.class, holds_until = mend.now() + (mend._policy_for(q, null, t.class, t.org, t.site)).delay
    from mend._task t
    where t.task_id = any (ids) and t.class in ('auth', 'quota') and r.run_id = any (array[t.run_id]);
end;
$$;

-- Holds a sweep after `rate_limited` failures, since a provider that refuses one item would refuse the next. The hold
-- lasts for the Retry-After, or a minute after three refusals in a row without one. The caller has locked the runs.
create or replace function mend._slow_runs(decisions mend._decision[]) returns void
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    refused record;
    r mend._run;
    wait interval;
begin
    for refused in
        select t.run_id, max((u.report).retry_after) as retry_after
        from unnest(decisions) u
        join mend._task t on t.task_id = any (array[(u.report).task_id])
        where u.class = 'rate_limited' and t.run_id is not null and t.token is not null
        group by t.run_id
    loop
        perform mend._clear_lifted_holds(refused.run_id);
        -- An item that was already leased when the hold began is not a further refusal.
        update mend._run s
        set refusals = s.refusals + case when s.waits_until > now then 0 else 1 end
        where s.run_id = refused.run_id
        returning * into r;

        wait := coalesce(refused.retry_after, case when r.refusals >= 3 then interval '1 minute' end);
        -- One mistaken header must not stop a sweep for long.
        update mend._run s
        set waits_until = greatest(s.waits_until, now + least(greatest(wait, '1 s'), '1 hour')),
            stop_reason = case
                when s.status <> 'running' or s.stop_reason in ('auth', 'quota') then s.stop_reason else 'rate_limited'
            end
        where s.run_id = refused.run_id and wait is not null;
    end loop;
end;
$$;

-- Ends both kinds of hold on a sweep, for the runs within this org and site.
create or replace function mend._lift_holds(queue bigint, for_org text, for_site text) returns void
language plpgsql as $$
begin
    insert into mend._lifted_hold (run_id)
    select s.run_id from mend._run s
    where s.queue_id = queue and (s.holds_until > mend.now() or s.waits_until > mend.now())
        and mend._covers(array[mend._scope_key(for_org, for_site)], s.org, s.site) and not mend._is_lifted(s.run_id);
end;
$$;

create or replace function mend._is_lifted(run bigint) returns boolean
language plpgsql stable as $$
begin
    return exists (select from mend._lifted_hold l where l.run_id = run);
end;
$$;

-- Takes the lifted holds off a run that is about to get a new one, which would otherwise count as lifted too.
create or replace function mend._clear_lifted_holds(run bigint) returns void
language plpgsql as $$
begin
    update mend._run r set holds_until = null, waits_until = null where r.run_id = run and mend._is_lifted(run);
    delete from mend._lifted_hold l where l.run_id = run;
end;
$$;
