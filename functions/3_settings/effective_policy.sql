-- Works out which of a queue's settings apply to a task. A setting can be made for the whole queue, an org or a site,
-- so these functions look up the scopes that enclose the task (see mend._enclosing) and let the narrowest win.
-- mend._policy_for resolves the retry policy, and is followed by the waits and age limit that come from one. The rest
-- resolve escalation, compensation, pauses and the steps that gates name. Nothing here checks access or writes a row.
-- For `offset 0`, see "Planner idioms" in docs/CONTRIBUTING.md.

-- The policy for the step and class of a task's last failure.
create or replace function mend._policy_of_task(q mend._queue, t mend._task) returns mend.policy
language sql stable as $$
    select mend._policy_for(
        q, (select f.step from mend._failure as f where f.task_id = t.task_id and f.seq = t.failures),
        t.class, t.org, t.site
    );
$$;

-- The retry policy for a step, class, org and site of a queue. Each field comes from the most specific setting that has
-- it, in the order step, class, site, org, queue, and then the default for the queue's kind.
--
-- Four classes have behaviour of their own. `permanent` gets one attempt, `rate_limited` spends no attempt, and `auth`
-- and `quota` spend none and retry hourly. Only a policy that names the class overrides those fields, so raising a
-- queue's max_attempts does not retry its permanent failures.
create or replace function mend._policy_for(q mend._queue, for_step text, for_class text, for_org text, for_site text)
returns mend.policy
language plpgsql stable as $$
declare
    p mend.policy;
    layer mend._policy;
begin
    -- mend._refresh_queue keeps the queue-wide policy on the queue's row, which saves most failures the lookups below.
    if not q.has_narrow_policies and q.policy is distinct from null
        and coalesce(for_class, '') not in ('permanent', 'rate_limited', 'auth', 'quota')
    then
        return q.policy;
    end if;

    p := case
        -- The queue mend.alerts has more attempts and shorter waits, because an alert must arrive, and soon.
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

-- The policy for a sweep's row that was rate-limited. A sweep's long cooldown is meant for rows that are at fault, so
-- this caps the wait at the provider's Retry-After, or a minute if there was none. The cap doubles with each further
-- failure once three waits have not helped. A policy that sets a delay for the class `rate_limited` is left as it is.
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

-- The wait after the nth failure, before jitter. The exponent is capped so that power() cannot overflow.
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

-- The time at which a task that has been failing from `since` outlives max_age. A pause does not age a task, because
-- the count starts afresh when the pause is resumed.
create or replace function mend._stale_at(q mend._queue, t mend._task, since timestamptz, p mend.policy)
returns timestamptz
language sql as $$
    select greatest(since, max(case when s.paused_at is null then s.resumed_at else mend.now() end)) + p.max_age
    from unnest(mend._enclosing(t.org, t.site)) as o (scope)
    cross join lateral (
        select * from mend._pause as x where x.queue_id = q.queue_id and x.scope = o.scope offset 0
    ) as s;
$$;

-- The escalation policy of a queue, org and site, which says who is alerted and how soon. Each field comes from the
-- narrowest setting that has it. `is_orgs_own` says that the targets were set for an org or site, and not for every
-- org.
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

-- The id of the queue that undoes the step `name` of this task, or null if the step has no compensation. A setting for
-- a repeat's own name, such as `send#2`, beats one for its base name.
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

-- Whether a pause of the queue covers all of this org and site.
create or replace function mend._is_paused(q mend._queue, for_org text, for_site text) returns boolean
language plpgsql stable as $$
begin
    return q.is_paused and exists (
        select from unnest(mend._enclosing(for_org, for_site)) e (scope)
        cross join lateral (select * from mend._pause s where s.queue_id = q.queue_id and s.scope = e.scope offset 0) p
        where p.paused_at is not null);
end;
$$;

-- The name by which breakers and limits know a step. A repeat such as `send#2` goes by its base name `send`, unless a
-- breaker binding or limit binding names that very repeat.
create or replace function mend._gated_step(q mend._queue, name text) returns text
language plpgsql stable as $$
begin
    if name is not distinct from mend._step_base_name(name)
        or exists (select from mend._breaker_binding g where g.queue_id = q.queue_id and g.step = name)
        or exists (select from mend._limit_binding g where g.queue_id = q.queue_id and g.step = name)
    then
        return name;
    end if;
    return mend._step_base_name(name);
end;
$$;
