-- The gates before a task of this org and site. Pauses and retry budgets stand only at its start. A breaker or limit
-- stands there or at a step, so `steps` says where to look: '' is the start. Budgets come last, narrowest first.
create or replace function mend._gates(q mend._queue, for_org text, for_site text, steps text[], is_retry boolean)
returns mend._gate[]
language plpgsql stable as $$
declare
    enclosing constant text[] := mend._enclosing(for_org, for_site);
    gates mend._gate[] := array[]::mend._gate[];
begin
    if q.is_paused and steps[1] = '' then
        gates := array(
            select row('pause', q.queue_id, p.scope, null, mend._is_whole(q, p.org, p.site))::mend._gate
            from unnest(enclosing) e (scope)
            cross join lateral (
                select * from mend._pause s where s.queue_id = q.queue_id and s.scope = e.scope offset 0) p
            where p.paused_at is not null);
    end if;

    if q.has_breakers then
        -- Nearly always there is no outage anywhere, and this is the cheapest way to learn that.
        perform from mend._circuit c where c.breaker_id > 0 limit 1;
        if found then
            gates := gates || array(
                select distinct on (c.org is null, c.circuit_id) row(
                    'circuit', c.circuit_id, '', coalesce(g.step, c.step),
                    coalesce(g.step, c.step) is null
                        and mend._is_whole(q, coalesce(c.org, g.org), coalesce(c.site, g.site))
                )::mend._gate
                from unnest(enclosing) o (scope)
                cross join lateral (
                    select * from mend._guard x where x.queue_id = q.queue_id and x.scope = o.scope offset 0
                ) g
                cross join (values (''), (for_org)) lane (org)
                cross join lateral (
                    select s.circuit_id, s.org, s.site, s.step, s.forced, s.ceiling from mend._circuit s
                    where s.breaker_id = g.breaker_id and coalesce(s.org, '') = lane.org
                    offset 0
                ) c
                where c.forced is distinct from 'closed'
                    and (c.site is null or c.site = for_site) and coalesce(g.step = c.step, true)
                    and coalesce(g.step, c.step, '') = any (steps)
                    -- An org with a circuit of its own answers to that, or its probes would use up everyone's.
                    and (c.org is not null or for_org is null or c.forced is not null or c.ceiling is not null
                        or not exists (
                            select from mend._circuit_of(g.breaker_id, for_org, null, c.step) own
                            where own.circuit_id is not null and own.forced is null))
                order by c.org is null desc, c.circuit_id);
        end if;
    end if;

    if q.has_limits then
        gates := gates || array(
            select distinct on (l.limit_id) row(
                'limit', l.limit_id,
                case l.per
                    when 'org' then mend._scope(for_org, null)
                    when 'site' then mend._scope(for_org, for_site)
                    when 'step' then place.step
                    else ''
                end,
                nullif(place.step, ''), l.per is null and g.step is null and mend._is_whole(q, g.org, g.site)
            )::mend._gate
            from unnest(enclosing) o (scope)
            cross join lateral (
                select * from mend._limited x where x.queue_id = q.queue_id and x.scope = o.scope offset 0
            ) g
            cross join lateral (select * from mend._limit x where x.limit_id = g.limit_id offset 0) l
            cross join unnest(steps) place (step)
            where case
                when g.step is not null then place.step = g.step
                else (place.step <> '') = (l.per is not distinct from 'step')
            end
            order by l.limit_id, place.step);
    end if;

    if is_retry and q.has_retry_budgets and steps[1] = '' then
        if not q.has_narrow_guards then
            return gates || row('budget', q.queue_id, mend._scope(q.org, q.site), null, false)::mend._gate;
        end if;
        gates := gates || array(
            select row('budget', b.queue_id, b.scope, null, false)::mend._gate from unnest(enclosing) o (scope)
            cross join lateral (
                select * from mend._retry_budget x where x.queue_id = q.queue_id and x.scope = o.scope offset 0
            ) b
            order by b.site, b.org);
    end if;
    return gates;
end;
$$;
