create or replace view mend.compensations with (security_invoker = true) as
select
    c.task_id,
    q.name as queue,
    c.org,
    c.site,
    c.step,
    c.seq,
    case
        when c.undo <> 'pending' or c.undo_task_id is null then c.undo
        when u.state = 'dead' then 'stuck'
        else 'undoing'
    end as state,
    c.undo_task_id,
    u.closed_at as ended_at
from mend._checkpoint as c
inner join mend._queue as q on c.queue_id = q.queue_id
left join mend._task as u on c.undo_task_id = u.task_id
where c.undo is not null;

comment on view mend.compensations is
'The progress of compensation: a row for each step that has an undo, until the task is redriven.';
comment on column mend.compensations.task_id is 'The task.';
comment on column mend.compensations.queue is 'The name of the queue.';
comment on column mend.compensations.org is 'The organization, if any.';
comment on column mend.compensations.site is 'The site, if any.';
comment on column mend.compensations.step is 'The step.';
comment on column mend.compensations.seq is
'The order in which the steps were done. They are undone highest first.';
comment on column mend.compensations.state is
'`pending`, `undoing`, `stuck` (the undo is a dead letter), `undone`, `resolved` (a person undid it) or '
'`skipped` (a person left it done).';
comment on column mend.compensations.undo_task_id is 'The task that undoes it.';
comment on column mend.compensations.ended_at is 'When that task closed.';
