-- Brings up to date what a queue's row remembers of its settings, and wakes its workers to look again. After a change
-- that `moves_gates`, they also look at the tasks that wait in line.
create or replace function mend._refresh_queue(q mend._queue, moves_gates boolean default true) returns void
language plpgsql as $$
begin
    q := mend._queue_by_id(q.queue_id);
    q.policy := null;
    q.policy := mend._policy_for(q, null, null, q.org, q.site);
    q.has_narrow_policies := exists (
        select from mend._policy s
        where s.queue_id = q.queue_id
            and (s.step, s.class, s.org, s.site) is distinct from (null, null, q.org, q.site));
    q.has_rules := exists (select from mend._rule s where s.queue_id = q.queue_id);
    q.has_pauses := exists (select from mend._pause s where s.queue_id = q.queue_id);
    q.is_paused := exists (select from mend._pause s where s.queue_id = q.queue_id and s.paused_at is not null);
    q.has_limits := exists (select from mend._limited s where s.queue_id = q.queue_id);
    q.has_narrow_guards := exists (
        select from mend._guard s
        where s.queue_id = q.queue_id
            and (s.step, s.org, s.site, (select b.per from mend._breaker b where b.breaker_id = s.breaker_id))
                is distinct from (null, q.org, q.site, null)
        union all
        select from mend._retry_budget s
        where s.queue_id = q.queue_id and (s.org, s.site) is distinct from (q.org, q.site));
    q.waits := case when (q.policy).spends_attempt and not (q.has_narrow_policies or q.has_pauses) then
        array(select mend._wait(q.policy, n) from generate_series(1, least((q.policy).max_attempts - 1, 20)) n)
    end;
    -- Where there are several they are narrow, and these only say that there is one.
    q.breaker_id := (select s.breaker_id from mend._guard s where s.queue_id = q.queue_id order by s.scope limit 1);
    q.budget_id := (select s.meter_id from mend._retry_budget s where s.queue_id = q.queue_id order by s.scope limit 1);

    -- The row is written even if it stays the same, so that a transaction with an older snapshot cannot refresh it
    -- from settings that are out of date. Once is enough: each version lengthens every later read in this transaction.
    update mend._queue x
    set policy = q.policy, has_narrow_policies = q.has_narrow_policies, has_rules = q.has_rules,
        has_pauses = q.has_pauses, is_paused = q.is_paused, has_limits = q.has_limits,
        has_narrow_guards = q.has_narrow_guards, breaker_id = q.breaker_id, budget_id = q.budget_id, waits = q.waits
    where x.queue_id = q.queue_id and (x::text <> q::text or x.xmin <> pg_current_xact_id()::xid);

    update mend._queue x
    set has_gates = not x.has_gates
    where x.queue_id = q.queue_id and x.has_gates
        <> (x.is_gated or x.has_limits or exists (select from mend._line s where s.queue_id = q.queue_id));

    -- Only `resume` can change anything for those who wait at a pause, and there can be a line for each org.
    update mend._line s set look_at = '-infinity'
    where moves_gates and s.queue_id = q.queue_id and s.look_at > '-infinity' and (s.gate).kind <> 'pause';

    perform mend._wake(q);
end;
$$;
