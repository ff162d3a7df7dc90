create or replace view mend.redrives with (security_invoker = true) as
select
    r.redrive_id,
    q.name as queue,
    r.org,
    r.site,
    r.state,
    r.canary,
    r.per_minute,
    progress.tasks + r.withheld as tasks,
    progress.released,
    progress.succeeded,
    progress.failed,
    r.started_at,
    r.started_by
from mend._redrive as r
inner join mend._queue as q on r.queue_id = q.queue_id
cross join lateral (
    select
        count(*) as tasks,
        count(d.released_at) as released,
        count(*) filter (where d.released_at is not null and t.state = 'succeeded') as succeeded,
        count(*) filter (where t.failures > d.failures and t.state <> 'succeeded') as failed
    from mend._redriven as d
    left join mend._task as t on d.task_id = t.task_id
    where d.redrive_id = r.redrive_id
) as progress;

comment on view mend.redrives is 'The progress of each redrive.';
comment on column mend.redrives.redrive_id is 'The redrive.';
comment on column mend.redrives.queue is 'The name of the queue.';
comment on column mend.redrives.org is 'The organization, if any.';
comment on column mend.redrives.site is 'The site, if any.';
comment on column mend.redrives.state is
'`releasing`, then `released`, `halted` (a canary failed) or `cancelled`.';
comment on column mend.redrives.canary is 'How many must succeed before the rest follow.';
comment on column mend.redrives.per_minute is 'How many it releases a minute.';
comment on column mend.redrives.tasks is 'How many it took on.';
comment on column mend.redrives.released is 'How many it has made due.';
comment on column mend.redrives.succeeded is 'How many of those have succeeded.';
comment on column mend.redrives.failed is 'How many have failed again and not succeeded since.';
comment on column mend.redrives.started_at is 'When it started.';
comment on column mend.redrives.started_by is 'Who started it.';
