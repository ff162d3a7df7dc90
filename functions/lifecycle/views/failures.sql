create or replace view mend.failures with (security_invoker = true) as
select
    f.task_id,
    q.name as queue,
    f.org,
    f.site,
    f.seq,
    f.attempt,
    f.spent as spent_attempt,
    f.step,
    f.class,
    f.rule,
    f.message,
    f.error_type,
    f.code,
    f.http_status,
    f.traceback,
    coalesce(f.fingerprint, mend.fingerprint(f.message, f.error_type, f.code, f.http_status)) as fingerprint,
    f.failed_at,
    f.retry_at
from mend._failure as f
inner join mend._queue as q on f.queue_id = q.queue_id;

comment on view mend.failures is 'Every failure, for as long as its task is kept.';
comment on column mend.failures.task_id is 'The task.';
comment on column mend.failures.queue is 'The name of the queue.';
comment on column mend.failures.org is 'The organization, if any.';
comment on column mend.failures.site is 'The site, if any.';
comment on column mend.failures.seq is 'Its place among the task''s failures, from 1.';
comment on column mend.failures.attempt is 'The attempt that failed.';
comment on column mend.failures.spent_attempt is 'Whether it counted toward `max_attempts`.';
comment on column mend.failures.step is 'The step that failed, if known.';
comment on column mend.failures.class is 'Its class.';
comment on column mend.failures.rule is 'The rule that gave the class.';
comment on column mend.failures.message is 'The error, cut to 8 kB, with secrets masked.';
comment on column mend.failures.error_type is 'The type of the exception.';
comment on column mend.failures.code is 'The error''s own code, such as a SQLSTATE.';
comment on column mend.failures.http_status is 'The HTTP status.';
comment on column mend.failures.traceback is 'The traceback, cut to 64 kB, with secrets masked.';
comment on column mend.failures.fingerprint is 'Equal for failures with one cause.';
comment on column mend.failures.failed_at is 'When it was recorded.';
comment on column mend.failures.retry_at is 'When the retry was due, if there was one.';
