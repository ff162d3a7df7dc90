-- Brings up to date what a queue's row remembers of its settings, and wakes its workers to look again.
create or replace function mend._refresh_queue(q mend._queue) returns void
language plpgsql as $$
begin
    q := mend._queue_by_id(q.queue_id);
    q.policy := null;

    update mend._queue
    set policy = mend._policy_for(q, null, null, q.org, q.site),
        has_narrow_policies = exists (
            select from mend._policy s
            where s.queue_id = q.queue_id
                and (s.step, s.class, s.org, s.site) is distinct from (null, null, q.org, q.site)),
        has_rules = exists (select from mend._rule s where s.queue_id = q.queue_id),
        has_pauses = exists (select from mend._pause s where s.queue_id = q.queue_id),
        is_paused = exists (select from mend._pause s where s.queue_id = q.queue_id and s.paused_at is not null),
        has_limits = exists (select from mend._limited s where s.queue_id = q.queue_id),
        has_narrow_guards = exists (
            select from mend._guard s join mend._breaker b on b.breaker_id = s.breaker_id
            where s.queue_id = q.queue_id
                and (s.step, s.org, s.site, b.per) is distinct from (null, q.org, q.site, null)
            union all
            select from mend._retry_budget s
            where s.queue_id = q.queue_id and (s.org, s.site) is distinct from (q.org, q.site)),
        breaker_id = (select min(s.breaker_id) from mend._guard s where s.queue_id = q.queue_id),
        budget_id = (select min(s.meter_id) from mend._retry_budget s where s.queue_id = q.queue_id)
    where queue_id = q.queue_id;

    update mend._queue x
    set has_gates = x.is_gated or x.has_limits or exists (select from mend._line s where s.queue_id = q.queue_id),
        waits = case when (x.policy).spends_attempt and not (x.has_narrow_policies or x.has_pauses) then
            array(select mend._wait(x.policy, n) from generate_series(1, least((x.policy).max_attempts - 1, 20)) n)
        end
    where x.queue_id = q.queue_id;

    -- Only `resume` can change anything for those who wait at a pause, and there can be a line for each org.
    update mend._line s set look_at = '-infinity' where s.queue_id = q.queue_id and (s.gate).kind <> 'pause';
    perform mend._wake(q);
end;
$$;
