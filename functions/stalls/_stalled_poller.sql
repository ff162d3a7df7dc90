-- The poller has not run for five minutes, or every poll for a quarter of an hour has had to skip a part.
create or replace function mend._stalled_poller() returns setof mend._stalled
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    -- If it has never run, it has been wanted since soon after the first task.
    last_poll constant timestamptz := coalesce(
        (select max(p.seen_at) from mend._poller p where p.job = 'poll'),
        (select t.created_at + interval '10 minutes' from mend._task t
            where t.task_id = (select min(s.task_id) from mend._task s)));
begin
    return query
    select null::text, 'poller', last_poll, null::bigint, 'mend.poll is not running, so nothing expires or escalates'
    where last_poll <= moment - interval '5 minutes'
    union all
    select null, 'skipped', min(p.skipping_since), null, 'Every poll reports ' || string_agg(distinct p.skipped, '; ')
    from mend._poller p
    where p.seen_at >= p.skipping_since + interval '15 minutes' and p.seen_at > moment - interval '24 hours'
    having count(*) > 0;
end;
$$;
