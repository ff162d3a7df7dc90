create or replace view mend.daily_run_stats with (security_invoker = true) as
select
    (r.started_at at time zone 'UTC')::date as day,
    r.job,
    r.org,
    r.environment,
    count(*) as runs,
    count(*) filter (where r.status in ('failed', 'abandoned')) as failed_runs,
    sum(r.succeeded)::bigint as succeeded,
    sum(r.failed)::bigint as failed,
    round(sum(r.failed) / nullif(sum(r.succeeded + r.failed), 0), 4) as failure_rate,
    sum(r.cost) as cost
from mend._run as r
group by day, r.job, r.org, r.environment;

comment on view mend.daily_run_stats is 'Runs rolled up by day.';
comment on column mend.daily_run_stats.day is 'The day on which they started, in UTC.';
comment on column mend.daily_run_stats.job is 'The sweep''s queue, or the name logged.';
comment on column mend.daily_run_stats.org is 'The organization, if any.';
comment on column mend.daily_run_stats.environment is 'The environment given.';
comment on column mend.daily_run_stats.runs is 'How many runs.';
comment on column mend.daily_run_stats.failed_runs is 'How many of them failed or were abandoned.';
comment on column mend.daily_run_stats.succeeded is 'Items completed.';
comment on column mend.daily_run_stats.failed is 'Items that failed.';
comment on column mend.daily_run_stats.failure_rate is 'The share of items that failed.';
comment on column mend.daily_run_stats.cost is 'What they spent.';
