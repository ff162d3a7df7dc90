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
    mend._level(t.state, t.verdict, t.class, t.failures, i.level) as escalation_level,
    case mend._level(t.state, t.verdict, t.class, t.failures, i.level)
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
'0 after a first failure, 1 once retrying, 2 for the ladder''s first target, and so on.';
comment on column mend.dashboard.escalation_label is
'`pending_retry`, `retrying`, or `escalated_` and the target.';
comment on column mend.dashboard.state is 'Its state.';
comment on column mend.dashboard.retry_at is 'When its retry is due, while it waits.';
comment on column mend.dashboard.incident_id is 'Its incident, if it has one.';
comment on column mend.dashboard.failed_at is 'When it last failed.';
