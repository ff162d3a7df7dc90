create or replace view mend.tasks with (security_invoker = true) as
select
    t.task_id,
    q.name as queue,
    t.org,
    t.site,
    t.key,
    t.state,
    t.attempt,
    t.failures,
    case when t.state = 'waiting' then coalesce(nullif(t.run_at, 'infinity'), t.due_since) end as run_at,
    case when t.token is not null then t.run_at end as lease_ends_at,
    t.worker,
    t.deadline_at,
    t.payload,
    t.result,
    t.cost,
    t.title,
    coalesce(t.owner, q.owner) as owner,
    t.note,
    t.parent_id,
    t.run_id,
    nullif(t.incident_id, 0) as incident_id,
    t.created_at,
    t.closed_at,
    t.step
from mend._task as t
inner join mend._queue as q on t.queue_id = q.queue_id;

comment on view mend.tasks is 'Every task, open or closed.';
comment on column mend.tasks.task_id is 'The task.';
comment on column mend.tasks.queue is 'The name of the queue.';
comment on column mend.tasks.org is 'The organization, if any.';
comment on column mend.tasks.site is 'The site, if any.';
comment on column mend.tasks.key is 'The key that the caller or the source row gave the task.';
comment on column mend.tasks.state is
'`waiting`, `running`, `recovering`, `compensating` or `dead` while open; then `succeeded`, `resolved`, '
'`wontfix` or `cancelled`.';
comment on column mend.tasks.attempt is 'Attempts spent since the last checkpoint or redrive.';
comment on column mend.tasks.failures is 'How often it has ever failed.';
comment on column mend.tasks.run_at is 'When it is due, while it waits.';
comment on column mend.tasks.lease_ends_at is 'When its lease runs out, while it has one.';
comment on column mend.tasks.worker is 'Who last claimed it.';
comment on column mend.tasks.deadline_at is 'Its deadline, while one is running.';
comment on column mend.tasks.payload is 'What it was given.';
comment on column mend.tasks.result is 'What it completed with.';
comment on column mend.tasks.cost is 'What its attempts have cost.';
comment on column mend.tasks.title is 'What people call it.';
comment on column mend.tasks.owner is 'Its owner, or else its queue''s.';
comment on column mend.tasks.note is 'Why it was closed, or what to know about a dead letter.';
comment on column mend.tasks.parent_id is 'The task that this one undoes or recovers.';
comment on column mend.tasks.run_id is 'The run that last had it.';
comment on column mend.tasks.incident_id is 'The incident that it is or was in.';
comment on column mend.tasks.created_at is 'When it was enqueued, first failed or was first handed out.';
comment on column mend.tasks.closed_at is 'When it closed.';
comment on column mend.tasks.step is 'The step that it is running or, in a watched table, its kind of job.';
