-- Tells a breaker of `n` calls alike. They belong to its org's lane if they name an org, and to everyone's.
-- A lane that is in an outage has a circuit, which hears of them. Any other counts them, and may trip.
create or replace function mend._tell_breaker(q mend._queue, b mend._breaker, c mend._call, n integer) returns void
language plpgsql as $$
declare
    own mend._circuit;
    shared mend._circuit;
    has_shared_lane boolean := true;
begin
    -- From here on the call says only what tells its lanes apart.
    if b.per is not null or c.site is not null or c.step is not null then
        c.site := case when b.per = 'site' then c.site end;
        c.step := case when coalesce(b.per = 'step', not (mend._door(q)).leases) and not exists (
            select from mend._guard g
            where g.queue_id = q.queue_id and g.step = c.step and g.breaker_id = b.breaker_id and b.per is null
        ) then c.step end;
        has_shared_lane := coalesce(b.per, '') not in ('org', 'site') or num_nonnulls(c.org, c.site) = 0;
    end if;

    if c.org is distinct from b.org or c.site is not null then
        own := mend._circuit_of(b.breaker_id, c.org, c.site, c.step);
        if has_shared_lane then
            shared := mend._circuit_of(b.breaker_id, b.org, null, c.step);
        end if;

        if own.circuit_id is not null then
            perform mend._tell_circuit(q, own, c, n);
            -- Its failures are explained. Its successes speak for the others too.
            if c.class is not null then
                return;
            end if;
        -- While everything is down, no one org's failures say anything about that org.
        elsif c.class is null or shared.has_answered is not false or c.class in ('auth', 'quota', 'rate_limited') then
            perform mend._count_in_lane(q, b, c, n, is_shared => false);
        end if;

        -- An org's credentials, quota and rate limit are its own trouble.
        if not has_shared_lane or c.class in ('auth', 'quota', 'rate_limited') then
            return;
        end if;
    else
        shared := mend._circuit_of(b.breaker_id, b.org, null, c.step);
    end if;

    if shared.circuit_id is not null then
        perform mend._tell_circuit(q, shared, c, n);
    else
        perform mend._count_in_lane(q, b, c, n, is_shared => true);
    end if;
end;
$$;
