create or replace view mend.incidents with (security_invoker = true) as
select
    i.incident_id,
    q.name as queue,
    i.org,
    case
        when i.closed_at is not null then 'closed'
        when not mend._is_waiting_for_a_person(i.incident_id) then 'retrying'
        when i.acknowledged_at is not null then 'acknowledged'
        else 'open'
    end as state,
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
-- The failure that opened it or, if that is pruned or another site's, one that the caller can see.
left join lateral (
    select f.class, f.message, f.error_type from mend._failure as f
    where f.task_id = i.task_id and f.seq = i.failure_seq
    union all
    select f.class, f.message, f.error_type
    from mend._incident_task as m
    inner join mend._task as t on m.task_id = t.task_id
    inner join mend._failure as f on t.task_id = f.task_id and t.failures = f.seq
    where m.incident_id = i.incident_id
    limit 1
) as cause on true;

comment on view mend.incidents is 'One row for each cause that needs a person, in each queue and org.';
comment on column mend.incidents.incident_id is 'The incident.';
comment on column mend.incidents.queue is 'The name of the queue.';
comment on column mend.incidents.org is 'The organization, if any.';
comment on column mend.incidents.state is
'`open`, `acknowledged`, `retrying` (all its tasks are being redriven or tried again) or `closed`.';
comment on column mend.incidents.tasks is 'How many open tasks it holds.';
comment on column mend.incidents.class is 'The class of the error that opened it.';
comment on column mend.incidents.message is 'That error.';
comment on column mend.incidents.fingerprint is 'What its failures have in common.';
comment on column mend.incidents.escalation_level is
'2 for the ladder''s first target, 3 for the second, and so on.';
comment on column mend.incidents.target is 'Who it is with.';
comment on column mend.incidents.regression is 'Whether an earlier incident had the same cause.';
comment on column mend.incidents.opened_at is 'When it opened.';
comment on column mend.incidents.escalated_at is 'When it reached its level.';
comment on column mend.incidents.acknowledged_at is 'When it was acknowledged at this level.';
comment on column mend.incidents.acknowledged_by is 'Who acknowledged it.';
comment on column mend.incidents.closed_at is 'When its last task closed.';
comment on column mend.incidents.step is 'In a watched table, the kind of job.';
comment on column mend.incidents.headline is 'Its error in one line, with its type and root cause.';
