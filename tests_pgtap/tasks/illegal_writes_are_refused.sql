-- The test database enforces the rules of mend._violations, so every other test checks them too.
begin;
select no_plan();

select test.queue('q');
select mend.enqueue('q', key => 'done'), test.work('q');
select mend.enqueue('q', key => 'running'), test.claim('q');
select mend.enqueue('q', key => 'waiting'), test.bury('q', 'dead');

select throws_like(format('update mend._task set %s where key = %L', change, key), '%' || rule || '%', rule)
from (
    values
    ('done', $$state = 'waiting', closed_at = null$$, 'succeeded may not become waiting'),
    ('dead', $$state = 'running', run_at = now()$$, 'dead may not become running'),
    ('waiting', $$state = 'asleep'$$, 'waiting may not become asleep'),
    ('waiting', 'closed_at = now()', 'only a closed task has closed_at'),
    ('dead', 'run_at = now()', 'an open task has a time only if it waits or runs'),
    ('running', $$state = 'waiting'$$, 'only a running task has a lease'),
    ('dead', 'stale_at = now()', 'only an active task can probe or go stale'),
    ('done', 'deadline_at = now()', 'only an open task has a deadline'),
    ('waiting', 'warn_at = now()', 'a warning is of a deadline'),
    ('dead', 'stop_reason = null', 'a task that is not retried says why'),
    ('waiting', $$stop_reason = 'exhausted'$$, 'a task that is retried has not been given up'),
    ('waiting', 'attempt = -1', 'no count is negative'),
    ('waiting', $$key = 'running'$$, 'an open task is the latest of its key'),
    ('waiting', 'incident_id = 7', 'an incident lists its open tasks')
) as t (key, change, rule);

select * from finish();
rollback;
