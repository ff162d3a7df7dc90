-- Counts a call, or `n` alike, toward the breakers and retry budgets that cover it. A null class is a success.
create or replace function mend._count_call(
    q mend._queue,
    for_org text,
    for_site text,
    for_step text default null,
    class text default null,
    probing bigint default null,
    n integer default 1,
    steps_only boolean default false,
    retry_after interval default null,
    was_suspect boolean default false
) returns void
language plpgsql as $$
declare
    c constant mend._call := row(for_org, for_site, for_step, class, probing, retry_after, was_suspect)::mend._call;
    b mend._breaker;
begin
    -- The usual queue has one breaker and one budget for all its tasks, and remembers which.
    if not q.has_narrow_guards then
        if q.has_breakers and not steps_only then
            select * into b from mend._breaker s where s.breaker_id = q.breaker_id;
            perform mend._tell_breaker(q, b, c, n);
        end if;
        if class is null and q.has_retry_budgets and not steps_only then
            perform mend._tally_successes(q.budget_id, '', '1 minute', n);
        end if;
        return;
    end if;

    for b in
        select distinct on (s.breaker_id) s.*
        from unnest(mend._enclosing(for_org, for_site)) o (scope)
        cross join lateral (select * from mend._guard x where x.queue_id = q.queue_id and x.scope = o.scope offset 0) g
        cross join lateral (select * from mend._breaker x where x.breaker_id = g.breaker_id offset 0) s
        where (g.step = for_step or g.step is null and (not steps_only or s.per = 'step'))
        order by s.breaker_id
    loop
        perform mend._tell_breaker(q, b, c, n);
    end loop;
    perform mend._tally_successes(s.meter_id, '', '1 minute', n)
    from unnest(mend._enclosing(for_org, for_site)) o (scope)
    cross join lateral (
        select * from mend._retry_budget x where x.queue_id = q.queue_id and x.scope = o.scope offset 0
    ) s
    where class is null and not steps_only;
end;
$$;
