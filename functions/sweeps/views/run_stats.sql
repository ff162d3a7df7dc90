create or replace view mend.run_stats with (security_invoker = true) as
select
    r.run_id,
    r.job,
    r.org,
    r.site,
    r.environment,
    r.status,
    r.started_at,
    r.finished_at,
    r.succeeded,
    r.failed,
    r.skipped_budget,
    r.cost,
    r.counters,
    r.stop_reason
from mend._run as r;

comment on view mend.run_stats is 'Every run, of a sweep or logged by `log_run_stats`.';
comment on column mend.run_stats.run_id is 'The run.';
comment on column mend.run_stats.job is 'The sweep''s queue, or the name logged.';
comment on column mend.run_stats.org is 'The organization, if any.';
comment on column mend.run_stats.site is 'The site, if any.';
comment on column mend.run_stats.environment is 'The environment given.';
comment on column mend.run_stats.status is
'`running`, `success`, `partial_success` (some failed), `failed` (all did) or `abandoned` (never '
'finished). A run that `auth`, `quota` or their hold has stopped is never a `success`.';
comment on column mend.run_stats.started_at is 'When it started.';
comment on column mend.run_stats.finished_at is 'When it finished or, if abandoned, was last heard from.';
comment on column mend.run_stats.succeeded is 'Items completed.';
comment on column mend.run_stats.failed is 'Items that failed.';
comment on column mend.run_stats.skipped_budget is 'Eligible rows left over when the budget ran out.';
comment on column mend.run_stats.cost is 'What it spent.';
comment on column mend.run_stats.counters is 'Its named counters.';
comment on column mend.run_stats.stop_reason is
'What cut it short, if anything: '
'`budget`, `time_limit`, `auth`, `quota`, `held`, `paused`, `breaker`, `limit`, `rate_limited` or `interrupted`.';
