-- Where each source row stands, by its latest task: `new` (never tried, or changed since), `due` (its
-- retry is), `rested` (done or given up a cooldown ago, yet still there), or null if it is not eligible.
-- `since` is when its rest began.
create or replace function mend._standings(r mend._run, items mend._item[], cooldown interval, moment timestamptz)
returns table (place bigint, key text, version text, standing text, open_task_id bigint, since timestamptz)
language sql stable as $$
    select
        u.place, u.key, u.version,
        case
            when t.task_id is null then case
                when u.attempted_at is null then 'new' when u.attempted_at + cooldown <= moment then 'rested' end
            when t.state in ('running', 'recovering', 'compensating') then null
            -- The job's own write may change the version, which must not send it round again.
            when t.version is distinct from u.version and not (t.state = 'succeeded' and t.run_id = r.run_id)
                and (
                    select x.task_id from mend._unsettled as x
                    where x.queue_id = r.queue_id and x.org = coalesce(r.org, '') and x.task_id = t.task_id
                ) is null then 'new'
            when t.state = 'waiting' and t.run_at <= moment then 'due'
            when t.state not in ('waiting', 'dead', 'wontfix') and t.run_id <> r.run_id
                and greatest(t.closed_at, u.attempted_at) + cooldown <= moment then 'rested'
        end,
        case when t.closed_at is null then t.task_id end,
        greatest(t.closed_at, u.attempted_at)
    from unnest(items) with ordinality as u (key, version, attempted_at, sort_value, place)
    left join lateral (
        select s.task_id, s.state, k.version, s.run_id, s.run_at, s.closed_at
        from mend._task_key as k
        inner join mend._task as s on s.task_id = any (array[k.task_id])
        where k.queue_id = r.queue_id and k.org = coalesce(r.org, '') and k.key = mend._indexable(u.key)
            and s.run_id is not null
        order by k.place desc
        limit 1
    ) as t on true;
$$;
