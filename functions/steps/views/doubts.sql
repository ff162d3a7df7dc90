create or replace view mend.doubts with (security_invoker = true) as
select
    d.task_id,
    q.name as queue,
    d.org,
    d.site,
    t.key,
    d.step,
    d.idempotency_key,
    d.begun_at,
    coalesce(d.payload, t.payload) as payload,
    l.task_id as dead_letter_id,
    nullif(l.incident_id, 0) as incident_id
from mend._doubt as d
inner join mend._task as t on d.task_id = t.task_id
inner join mend._queue as q on d.queue_id = q.queue_id
left join mend._task as l on coalesce(d.stand_in_id, d.task_id) = l.task_id and l.state = 'dead'
where t.state not in ('waiting', 'running');

comment on view mend.doubts is
'Steps that may or may not have happened, of tasks that are no longer retried. None of them has been undone.';
comment on column mend.doubts.task_id is 'The task.';
comment on column mend.doubts.queue is 'The name of the queue.';
comment on column mend.doubts.org is 'The organization, if any.';
comment on column mend.doubts.site is 'The site, if any.';
comment on column mend.doubts.key is 'The task''s key.';
comment on column mend.doubts.step is 'The step.';
comment on column mend.doubts.idempotency_key is 'What to look for at the provider.';
comment on column mend.doubts.begun_at is 'When it was first begun.';
comment on column mend.doubts.payload is 'The payload that it was begun with.';
comment on column mend.doubts.dead_letter_id is
'The dead letter to `resolve` once you know: the task, or one that stands in for a closed task. '
'Null until there is one.';
comment on column mend.doubts.incident_id is 'That dead letter''s incident.';
