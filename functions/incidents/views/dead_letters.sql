create or replace view mend.dead_letters with (security_invoker = true) as
select
    t.task_id,
    q.name as queue,
    t.org,
    t.site,
    t.key,
    i.incident_id,
    f.class,
    f.message,
    coalesce(i.level, 2) as escalation_level,
    i.target,
    t.verdict as reason,
    f.step,
    t.begun_step as unfinished_step,
    coalesce((
        select bool_and(c.undo = 'undone') from mend._checkpoint as c
        where c.task_id = t.task_id and c.undo is not null
    ), false) as compensated,
    t.title,
    coalesce(t.owner, q.owner) as owner,
    t.payload,
    f.failed_at,
    t.note
from mend._incident_task as m
inner join mend._task as t on m.task_id = t.task_id
inner join mend._queue as q on t.queue_id = q.queue_id
left join mend._failure as f on t.task_id = f.task_id and t.failures = f.seq
left join mend._incident as i on m.incident_id = i.incident_id
where t.state = 'dead' and t.closed_at is null;

comment on view mend.dead_letters is
'Tasks that pg_mend has stopped retrying, waiting for `redrive` or `resolve`.';
comment on column mend.dead_letters.task_id is 'The task.';
comment on column mend.dead_letters.queue is 'The name of the queue.';
comment on column mend.dead_letters.org is 'The organization, if any.';
comment on column mend.dead_letters.site is 'The site, if any.';
comment on column mend.dead_letters.key is 'The key that the caller or the source row gave the task.';
comment on column mend.dead_letters.incident_id is 'Its incident.';
comment on column mend.dead_letters.class is 'The class of its last error.';
comment on column mend.dead_letters.message is 'Its last error.';
comment on column mend.dead_letters.escalation_level is 'Its incident''s level.';
comment on column mend.dead_letters.target is 'Who its incident is with.';
comment on column mend.dead_letters.reason is
'`exhausted` (no attempt left), `permanent`, `stale` (past `max_age`), `deadline`, `operator`, `observed` '
'(its table is never written), `unstorable` (a step''s result) or `in_doubt` (it stands in for a closed task).';
comment on column mend.dead_letters.step is 'The step that last failed.';
comment on column mend.dead_letters.unfinished_step is
'A step that was begun and never checkpointed. Its effect is unknown, and it was not undone.';
comment on column mend.dead_letters.compensated is 'Whether it was compensated, with every undo succeeding.';
comment on column mend.dead_letters.title is 'What people call it.';
comment on column mend.dead_letters.owner is 'Its owner, or else its queue''s.';
comment on column mend.dead_letters.payload is 'What it was given.';
comment on column mend.dead_letters.failed_at is 'When it last failed.';
comment on column mend.dead_letters.note is 'What else to know, such as that its row is gone.';
