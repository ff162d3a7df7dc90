create or replace view mend.checkpoints with (security_invoker = true) as
select
    c.task_id,
    q.name as queue,
    c.org,
    c.site,
    c.step,
    c.seq,
    c.result,
    c.saved_at
from mend._checkpoint as c
inner join mend._queue as q on c.queue_id = q.queue_id
where coalesce(c.undo, '') not in ('undone', 'resolved');

comment on view mend.checkpoints is 'The steps that are done and have not been undone.';
comment on column mend.checkpoints.task_id is 'The task.';
comment on column mend.checkpoints.queue is 'The name of the queue.';
comment on column mend.checkpoints.org is 'The organization, if any.';
comment on column mend.checkpoints.site is 'The site, if any.';
comment on column mend.checkpoints.step is 'The step.';
comment on column mend.checkpoints.seq is 'The order in which the task''s steps were done.';
comment on column mend.checkpoints.result is 'Its result.';
comment on column mend.checkpoints.saved_at is 'When it was done.';
