-- A run learns what its items cost, a budget may follow the calendar, and what a sweep knows of its rows and of its
-- own schedule outlasts retention.

alter table mend._run
add column highest_cost numeric not null default 0,
add column setup_cost numeric not null default 0,
add column assumed_cost numeric not null default 0,
add column other_priced bigint not null default 0,
add column has_overspent boolean not null default false,
add column trouble text;
create index _run_in_trouble on mend._run (queue_id) where trouble is not null;

alter table mend._budget add column time_zone text, add column calendar_period interval;

create table mend._swept_row (
    queue_id bigint not null references mend._queue on delete cascade,
    task_id bigint not null,
    run_id bigint not null,
    closed_at timestamptz not null,
    missing_since timestamptz,
    state text not null,
    org text collate "C" not null,
    site text,
    key text collate "C" not null,
    version text,
    primary key (queue_id, org, key)
);

create table mend._run_history (
    history_id bigint generated always as identity primary key,
    queue_id bigint not null,
    org text,
    site text,
    first_at timestamptz not null,
    last_at timestamptz not null,
    gaps interval[] not null,
    breaks interval[] not null,
    runs bigint not null,
    days bigint not null
);
create index _run_history_of_org on mend._run_history (queue_id, coalesce(org, ''));

-- Which of the old gaps were breaks is not known, so all count as gaps until 30 later days have had a run.
with runs as (
    select
        s.queue_id, s.org, s.site, s.started_at, date_bin('24 hours', s.started_at, 'epoch') as run_day,
        s.started_at - lag(s.started_at) over (partition by s.queue_id, s.org order by s.started_at) as gap
    from mend._run as s
    inner join mend._queue as q on s.queue_id = q.queue_id
    where q.kind = 'sweep'
),

by_day as (
    select r.queue_id, r.org, r.run_day, coalesce(max(r.gap), '0') as gap
    from runs as r
    group by r.queue_id, r.org, r.run_day
),

by_org as (
    select d.queue_id, d.org, array_agg(d.gap order by d.run_day desc) as gaps
    from by_day as d
    group by d.queue_id, d.org
),

by_site as (
    select
        r.queue_id, r.org, r.site, min(r.started_at) as first_at, max(r.started_at) as last_at, count(*) as runs,
        count(distinct r.run_day) as days
    from runs as r
    group by r.queue_id, r.org, r.site
)

insert into mend._run_history (queue_id, org, site, first_at, last_at, gaps, breaks, runs, days)
select s.queue_id, s.org, s.site, s.first_at, s.last_at, o.gaps[1:30] as gaps, '{}' as breaks, s.runs, s.days
from by_site as s
inner join by_org as o on s.queue_id = o.queue_id and coalesce(s.org, '') = coalesce(o.org, '');
