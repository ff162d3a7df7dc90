-- The wait after the nth failure, before jitter. The exponent is capped first, so nothing overflows.
create or replace function mend._wait(p mend.policy, n integer) returns interval
language sql immutable as $$
    select make_interval(secs => least(
        date_part('epoch', coalesce(p.max_delay, interval '100 years')),
        date_part('epoch', p.delay) * case
            when p.backoff = 'linear' then n
            when p.backoff = 'fixed' or p.factor = 1 then 1
            else power(p.factor::float8, least(n - 1, 50 / ln(p.factor::float8)))
        end
    ));
$$;

-- The policy that judged a task's last failure.
create or replace function mend._policy_of_task(q mend._queue, t mend._task) returns mend.policy
language sql stable as $$
    select mend._policy_for(
        q, (select f.step from mend._failure as f where f.task_id = t.task_id and f.seq = t.failures),
        t.class, t.org, t.site
    );
$$;

-- The one place where a policy is resolved. Field by field the most specific wins: step, class, site,
-- org, queue, default. What a class does by nature yields only to a policy that names the class.
create or replace function mend._policy_for(q mend._queue, for_step text, for_class text, for_org text, for_site text)
returns mend.policy
language plpgsql stable as $$
declare
    p mend.policy;
    layer mend._policy;
begin
    if not q.has_narrow_policies and q.policy is distinct from null
        and coalesce(for_class, '') not in ('permanent', 'rate_limited', 'auth', 'quota')
    then
        return q.policy;
    end if;

    p := case
        -- An alert is worth more tries than a task, and is wanted sooner.
        when q.queue_id = 0 then row(20, 'exponential', '00:00:30', 2, '01:00', 0.1, '72:00', true)::mend.policy
        else (mend._kind(q)).policy
    end;
    if for_class = 'permanent' then
        p.max_attempts := 1;
    elsif for_class = 'rate_limited' then
        p.spends_attempt := false;
    elsif for_class in ('auth', 'quota') then
        p := row(p.max_attempts, 'fixed', '01:00', p.factor, null, 0, p.max_age, false)::mend.policy;
    end if;

    for layer in
        select s.* from unnest(mend._enclosing(for_org, for_site)) o (scope)
        cross join lateral (select * from mend._policy x where x.queue_id = q.queue_id and x.scope = o.scope offset 0) s
        where (s.step is null or s.step in (for_step, mend._step_base_name(for_step)))
            and (s.class is null or s.class = for_class)
        order by s.step nulls first, s.class nulls first, s.site nulls first, s.org nulls first
    loop
        if layer.class is null and for_class in ('permanent', 'rate_limited', 'auth', 'quota') then
            layer.spends_attempt := null;
            if for_class = 'permanent' then
                layer.max_attempts := null;
            elsif for_class <> 'rate_limited' then
                layer.backoff := null;
                layer.delay := null;
                layer.max_delay := null;
                layer.jitter := null;
            end if;
        end if;
        p := row(
            coalesce(layer.max_attempts, p.max_attempts), coalesce(layer.backoff, p.backoff),
            coalesce(layer.delay, p.delay), coalesce(layer.factor, p.factor),
            coalesce(layer.max_delay, p.max_delay), coalesce(layer.jitter, p.jitter),
            coalesce(layer.max_age, p.max_age), coalesce(layer.spends_attempt, p.spends_attempt)
        )::mend.policy;
    end loop;
    return p;
end;
$$;

-- When a task outlives max_age. Time spent paused does not count: it starts afresh at resume.
create or replace function mend._stale_at(q mend._queue, t mend._task, since timestamptz, p mend.policy)
returns timestamptz
language sql as $$
    select greatest(since, max(case when s.paused_at is null then s.resumed_at else mend.now() end)) + p.max_age
    from unnest(mend._enclosing(t.org, t.site)) as o (scope)
    cross join lateral (
        select * from mend._pause as x where x.queue_id = q.queue_id and x.scope = o.scope offset 0
    ) as s;
$$;

-- The policy for a swept row that was rate-limited. The cooldown is for rows at fault, so this one waits only as long
-- as it was told, doubling once that has not helped three times. A policy that names the class decides instead.
create or replace function mend._rate_limited_policy(t mend._task, p mend.policy, retry_after interval)
returns mend.policy
language plpgsql stable as $$
begin
    if not exists (
        select from unnest(mend._enclosing(t.org, t.site)) o (scope)
        cross join lateral (select * from mend._policy x where x.queue_id = t.queue_id and x.scope = o.scope offset 0) s
        where s.class = 'rate_limited' and s.delay is not null and (s.step is null or s.step = t.step)
    ) then
        p.max_delay := least(
            p.max_delay,
            least(greatest(coalesce(retry_after, '1 minute'), '1 s'), '1 day')
                * 2 ^ least(greatest(t.free_failures - 2, 0), 20));
    end if;
    return p;
end;
$$;

-- Who hears of trouble in a queue, org and site, and how soon. Field by field the narrowest setting wins.
create or replace function mend._escalation_for(
    queue bigint, for_org text, for_site text,
    out targets text[], out is_orgs_own boolean, out after interval, out acknowledged_for interval,
    out stalled_after interval
)
language plpgsql stable as $$
declare
    l mend._escalation;
begin
    targets := array['owner'];
    is_orgs_own := false;
    after := '4 hours';
    acknowledged_for := '168 hours';
    stalled_after := '23 hours';
    for l in
        select s.* from unnest(mend._enclosing(for_org, for_site)) o (scope)
        cross join lateral (select * from mend._escalation x where x.queue_id = queue and x.scope = o.scope offset 0) s
        order by s.site nulls first, s.org nulls first
    loop
        targets := coalesce(l.targets, targets);
        is_orgs_own := is_orgs_own or (l.targets is not null and l.scope <> '');
        after := coalesce(l.after, after);
        acknowledged_for := coalesce(l.acknowledged_for, acknowledged_for);
        stalled_after := coalesce(l.stalled_after, stalled_after);
    end loop;
end;
$$;

-- The queue that undoes a step of this task, if any does.
create or replace function mend._undo_queue(t mend._task, name text) returns bigint
language plpgsql stable as $$
begin
    return (
        select s.undo_queue_id from unnest(mend._enclosing(t.org, t.site)) o (scope)
        cross join lateral (
            select * from mend._compensation x where x.queue_id = t.queue_id and x.scope = o.scope offset 0
        ) s
        where s.step in (name, mend._step_base_name(name))
        order by s.step = name desc, s.site nulls last, s.org nulls last
        limit 1
    );
end;
$$;
