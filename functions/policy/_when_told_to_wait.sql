-- The policy for a swept row that was rate-limited. The cooldown is for rows at fault, so this one waits only as long
-- as it was told, doubling once that has not helped three times. A policy that names the class decides instead.
create or replace function mend._when_told_to_wait(t mend._task, p mend.policy, retry_after interval)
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
