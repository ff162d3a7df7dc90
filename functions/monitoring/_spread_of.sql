-- How far an incident's cause reaches within `scopes`. Tasks are counted in full. Their failures are read for about
-- 2,000 of them, chosen by hash, so that the cost does not grow with the history.
create or replace function mend._spread_of(
    i mend._incident, scopes text[],
    out tasks bigint, out orgs bigint, out sampled bigint, out first_at timestamptz, out last_at timestamptz,
    out over_time jsonb, out by_org jsonb, out by_step jsonb
)
language plpgsql stable as $$
declare
    most constant integer := 2000;
    incidents constant mend._incident[] := array(
        select s from mend._same_cause(i.incident_id) s
        where (i.closed_at is null or s.incident_id = i.incident_id) and mend._sees_incident(scopes, s));
    one_in integer;
    ids bigint[];
begin
    select sum(c.tasks)::bigint, count(s.org), jsonb_agg(
        jsonb_build_object('incident_id', s.incident_id, 'org', s.org, 'tasks', c.tasks)
        order by c.tasks desc, s.incident_id)
    into tasks, orgs, by_org
    from unnest(incidents) s
    cross join lateral (select count(*) as tasks from mend._members_of(s, scopes)) c;

    one_in := greatest(ceil(tasks::numeric / most)::integer, 1);
    ids := array(
        select m from unnest(incidents) s
        cross join lateral (
            select x from mend._members_of(s, scopes) x where hashint8(x) % one_in = 0 or x = i.task_id offset 0
        ) p (m));
    sampled := cardinality(ids)::bigint;

    with failures as materialized (
        select f.* from unnest(ids) u (id)
        cross join lateral (
            select s.task_id, s.failed_at, s.step from mend._failure s
            where s.task_id = u.id order by s.seq desc limit 100
        ) f
    ),
    span as (
        select min(f.failed_at) as first_at, max(f.failed_at) as last_at from failures f
    ),
    -- The narrowest of these widths that needs about ten bars at most.
    bars as (
        select coalesce(min(w), make_interval(hours => 24 * ceil(
            extract(epoch from min(s.last_at) - min(s.first_at)) / 864000)::integer)) as width
        from span s
        left join unnest('{1 min,5 min,15 min,1 h,3 h,6 h,24 h}'::interval[]) w on s.last_at - s.first_at < w * 10
    ),
    counted as (
        select date_bin(b.width, f.failed_at, 'epoch') as at, count(*) as failures from failures f, bars b group by 1
    )
    select s.first_at, s.last_at,
        (
            select coalesce(
                jsonb_agg(jsonb_build_object('starts_at', g, 'failures', coalesce(c.failures, 0)) order by g), '[]')
            from bars b
            cross join generate_series(date_bin(b.width, s.first_at, 'epoch'), s.last_at, b.width) g
            left join counted c on c.at = g
        ),
        (
            select coalesce(jsonb_agg(x order by x.failures desc, x.step), '[]')
            from (select f.step, count(*) as failures from failures f where f.step is not null group by 1) x
        )
    into first_at, last_at, over_time, by_step
    from span s;
end;
$$;
