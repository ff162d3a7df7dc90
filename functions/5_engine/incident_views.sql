-- The views of what has failed and what needs a person: mend.incidents, mend.dead_letters and mend.dashboard. They run
-- with the reader's rights, so row policies limit each reader to their own orgs and sites. incidents.sql and
-- escalation.sql maintain the incidents that they show.

create or replace view mend.incidents with (security_invoker = true) as
select
    i.incident_id,
    q.name as queue,
    i.org,
    mend._incident_state(i) as state,
    (select count(*) from mend._incident_task as m where m.incident_id = i.incident_id) as tasks,
    cause.class,
    cause.message,
    i.fingerprint,
    i.level as escalation_level,
    i.target,
    i.regression,
    i.opened_at,
    i.escalated_at,
    i.acknowledged_at,
    i.acknowledged_by,
    i.closed_at,
    i.step,
    mend._headline(cause.message, cause.error_type) as headline
from mend._incident as i
inner join mend._queue as q on i.queue_id = q.queue_id
-- The failure that opened the incident or, if that has been pruned or is another site's, one that the reader can see.
left join lateral (
    select f.class, f.message, f.error_type from mend._failure as f
    where f.task_id = i.task_id and f.seq = i.failure_seq
    union all
    select f.class, f.message, f.error_type
    from mend._incident_task as m
    -- Each `limit` keeps its subquery a lookup by key.
    cross join lateral (select s.failures from mend._task as s where s.task_id = m.task_id limit 1) as t -- noqa: AM09
    cross join
        lateral (
            select s.* from mend._failure as s where s.task_id = m.task_id and s.seq = t.failures limit 1 -- noqa: AM09
        ) as f
    where m.incident_id = i.incident_id
    limit 1
) as cause on true;

comment on view mend.incidents is 'One row for each cause that needs a person, in each queue and org.';
comment on column mend.incidents.incident_id is 'The incident.';
comment on column mend.incidents.queue is 'The name of the queue.';
comment on column mend.incidents.org is 'The organization, if any.';
comment on column mend.incidents.state is
'`open`, `acknowledged`, `retrying` (all its tasks are being redriven or tried again) or `closed`.';
comment on column mend.incidents.tasks is 'How many open tasks are in it.';
comment on column mend.incidents.class is 'The class of the error that opened it.';
comment on column mend.incidents.message is 'That error.';
comment on column mend.incidents.fingerprint is 'What its failures have in common.';
comment on column mend.incidents.escalation_level is
'2 for the escalation policy''s first target, 3 for the second, and so on.';
comment on column mend.incidents.target is 'The target of its current level.';
comment on column mend.incidents.regression is 'Whether an earlier incident had the same cause.';
comment on column mend.incidents.opened_at is 'When it opened.';
comment on column mend.incidents.escalated_at is 'When it reached its level.';
comment on column mend.incidents.acknowledged_at is 'When it was acknowledged at this level.';
comment on column mend.incidents.acknowledged_by is 'Who acknowledged it.';
comment on column mend.incidents.closed_at is 'When its last task closed.';
comment on column mend.incidents.step is 'In a watched table, the kind of job.';
comment on column mend.incidents.headline is 'Its error in one line, with its type and root cause.';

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
    t.stop_reason as reason,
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
    t.note,
    mend._headline(f.message, f.error_type) as headline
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
comment on column mend.dead_letters.target is 'The target of its incident''s current level.';
comment on column mend.dead_letters.reason is
'`exhausted` (no attempt left), `permanent`, `stale` (past `max_age`), `deadline`, `operator`, `observed` '
'(its table is never written), `uncertain` (its row may show an old failure), `not_taken` (no worker took its '
'requeued row), `row_deleted` (its row was pruned first), `unstorable` (a step''s result), `row_changed` or '
'`row_left` (a swept row, while half done), or `in_doubt` (a placeholder for a step that a closed task left in doubt, '
'or for a swept row that it left half done).';
comment on column mend.dead_letters.step is 'The step that last failed.';
comment on column mend.dead_letters.unfinished_step is
'A step that was begun and never checkpointed. Its effect is unknown, and it was not undone.';
comment on column mend.dead_letters.compensated is 'Whether it was compensated, with every undo succeeding.';
comment on column mend.dead_letters.title is 'What people call it.';
comment on column mend.dead_letters.owner is 'Its owner, or else its queue''s.';
comment on column mend.dead_letters.payload is 'What it was given.';
comment on column mend.dead_letters.failed_at is 'When it last failed.';
comment on column mend.dead_letters.note is 'What else to know, such as that its row is gone.';
comment on column mend.dead_letters.headline is 'Its last error in one line, with its type and root cause.';

create or replace view mend.dashboard with (security_invoker = true) as
select
    t.task_id,
    q.name as queue,
    t.org,
    t.site,
    t.key,
    t.title,
    coalesce(t.owner, q.owner) as owner,
    f.message,
    f.class,
    t.attempt,
    f.max_attempts,
    mend._level(t.state, t.stop_reason, t.class, t.failures, i.level) as escalation_level,
    case mend._level(t.state, t.stop_reason, t.class, t.failures, i.level)
        when 0 then 'pending_retry'
        when 1 then 'retrying'
        else 'escalated_' || coalesce(i.target, 'owner')
    end as escalation_label,
    t.state,
    case when t.state = 'waiting' then coalesce(nullif(t.run_at, 'infinity'), t.due_since) end as retry_at,
    i.incident_id,
    f.failed_at
from mend._task as t
inner join mend._queue as q on t.queue_id = q.queue_id
left join mend._failure as f on t.task_id = f.task_id and t.failures = f.seq
left join mend._incident as i on t.incident_id = i.incident_id
where t.failures > 0 and t.closed_at is null
order by escalation_level desc, t.task_id asc;

comment on view mend.dashboard is 'Open tasks that have failed, highest escalation level first.';
comment on column mend.dashboard.task_id is 'The task.';
comment on column mend.dashboard.queue is 'The name of the queue.';
comment on column mend.dashboard.org is 'The organization, if any.';
comment on column mend.dashboard.site is 'The site, if any.';
comment on column mend.dashboard.key is 'The key that the caller or the source row gave the task.';
comment on column mend.dashboard.title is 'What people call it.';
comment on column mend.dashboard.owner is 'Its owner, or else its queue''s.';
comment on column mend.dashboard.message is 'Its last error.';
comment on column mend.dashboard.class is 'The class of that error.';
comment on column mend.dashboard.attempt is 'Attempts spent since the last checkpoint or redrive.';
comment on column mend.dashboard.max_attempts is 'The attempts that its policy allowed when it last failed.';
comment on column mend.dashboard.escalation_level is
'0 after a first failure, 1 once retrying, 2 for the escalation policy''s first target, and so on.';
comment on column mend.dashboard.escalation_label is
'`pending_retry`, `retrying`, or `escalated_` and the target.';
comment on column mend.dashboard.state is 'Its state.';
comment on column mend.dashboard.retry_at is 'When its retry is due, while it waits.';
comment on column mend.dashboard.incident_id is 'Its incident, if it has one.';
comment on column mend.dashboard.failed_at is 'When it last failed.';
