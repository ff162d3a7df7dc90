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
        else (mend._door(q)).policy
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
        where (s.step is null or s.step in (for_step, mend._first_of_its_name(for_step)))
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
