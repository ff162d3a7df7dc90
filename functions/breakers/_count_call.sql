-- Counts a call, or `n` alike, toward the breakers and retry budgets that cover it. A null class is a success.
create or replace function mend._count_call(
    q mend._queue,
    for_org text,
    for_site text,
    for_step text default null,
    class text default null,
    probing bigint default null,
    n integer default 1,
    steps_only boolean default false
) returns void
language plpgsql as $$
declare
    breakers bigint[] := array[q.breaker_id];
    budgets bigint[] := array[q.budget_id];
    id bigint;
    b mend._breaker;
begin
    if q.has_narrow_guards or steps_only then
        breakers := array(
            select distinct g.breaker_id from mend._guard g
            where g.queue_id = q.queue_id and g.scope = any (mend._enclosing(for_org, for_site))
                and coalesce(g.step = for_step, g.step is null and not steps_only)
            order by g.breaker_id);
        budgets := array(
            select s.meter_id from mend._retry_budget s
            where s.queue_id = q.queue_id and s.scope = any (mend._enclosing(for_org, for_site)) and not steps_only);
    end if;

    foreach id in array breakers loop
        continue when id is null;
        select * into b from mend._breaker s where s.breaker_id = id;
        continue when not found;

        if class is null then
            perform mend._count_success(q, b, b.org, n, probing);
            if b.org is null and for_org is not null then
                perform mend._count_success(q, b, for_org, n, probing);
            end if;
        elsif class <> 'permanent' then
            -- One organization's credentials, quota and rate limit are its own trouble.
            perform mend._count_failure(
                q, b, case when class in ('auth', 'quota', 'rate_limited') then for_org else b.org end, n, probing);
        end if;
    end loop;

    if class is null then
        foreach id in array budgets loop
            continue when id is null;
            perform mend._tally_successes(id, '', '1 minute', n);
        end loop;
    end if;
end;
$$;
