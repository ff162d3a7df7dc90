-- The retry_set that scan works out from a worker's WHERE clause, and the conditions that it refuses.
begin;
select no_plan();

create function pg_temp.retry_set(source regclass, worker text) returns text language sql as $f$
    select regexp_replace(
        substring(statement from 'retry_set => (?:[$]{2}|'')(.*[^$])(?:[$]{2}|''),\s+retry =>'), '\s+', ' ', 'g')
    from mend.scan(source, runnable_when => worker);
$f$;

create table jobs (
    id int primary key, queue text default 'mail', status text default 'queued', attempts int default 0,
    max_attempts int default 3, locked_by text, run_at timestamptz, deleted_at timestamptz, error text,
    is_free boolean generated always as (locked_by is null) stored
);
insert into jobs (id, status, attempts, locked_by) values (1, 'failed', 1, 'w1'), (2, 'done', 1, null);
create table as_it_was as select * from jobs;

select is(pg_temp.retry_set('jobs', t.worker), t.expected, t.what)
from (
    values
    ($$WHERE jobs.status = 'queued' -- the oldest first
        ;$$, $$status = 'queued'$$, 'the condition is taken as it was pasted'),
    ($$status in ('running', 'queued')$$, $$status = 'queued'$$, 'a waiting status is chosen'),
    (
        $$status = 'queued' and attempts < 3$$, $$status = 'queued', attempts = least(attempts, 2)$$,
        'a row gets one more try, although no sampled row needs it yet'
    ),
    (
        $$status = 'queued' and attempts < max_attempts$$,
        $$status = 'queued', max_attempts = greatest(max_attempts, attempts + 1)$$, 'or a higher limit'
    ),
    ($$status <> 'done' and attempts < 1$$, 'attempts = least(attempts, 0)', 'a worker may take failed rows too'),
    ($$status = 'queued' and run_at <= now()$$, $$status = 'queued', run_at = now()$$, 'it is made due'),
    ($$status = 'queued' and is_free$$, $$status = 'queued', locked_by = null$$, 'a generated column follows'),
    ($$status = 'queued' and queue = 'mail' and deleted_at is null$$, $$status = 'queued'$$, 'only state changes'),
    ($$status = 'queued' and queue = 'sms'$$, null, 'a job is not moved to another queue'),
    ($$status = 'queued' and (id = 7 or error = 'x')$$, null, 'nor is its key changed')
) as t (worker, expected, what);

select matches(statement, $$only_when => ..queue = 'mail'$$, 'the rest says whose rows they are')
from mend.scan('jobs', runnable_when => $$status = 'queued' and queue = 'mail'$$);
select results_eq(
    $$select retry, notes::text ~ 'no small change' from mend.scan('jobs', runnable_when => 'attempts < 0')$$,
    'values (false, true)', 'if no change works, the table is only observed'
);
select matches(statement, $$and attempts < max_attempts\n +and run_at$$, 'a long condition stays one literal')
from mend.scan('jobs', runnable_when => $$status = 'queued' and attempts < max_attempts and run_at <= now()$$);

create table strict_jobs (
    id int primary key, status text, failed_at timestamptz, check ((status = 'failed') = (failed_at is not null))
);
insert into strict_jobs values (1, 'failed', now());
select is(pg_temp.retry_set('strict_jobs', $$status = 'new'$$), $$status = 'new', failed_at = null$$, 'a CHECK holds');

create table outbox (id int primary key, processed_at timestamptz, error text);
insert into outbox values (1, now(), null), (2, now(), 'HTTP 503');
select is(
    pg_temp.retry_set('outbox', 'processed_at is null'), 'processed_at = null, error = null',
    'an error that marks the failure is cleared, or a success would look like another'
);

create table sync_jobs (id int primary key, retries int, finished_at timestamptz, runner text);
insert into sync_jobs values (1, 0, null, 'a');
select is(
    pg_temp.retry_set('sync_jobs', 'retries > 0 and finished_at is null and runner is null'),
    'retries = greatest(retries, 1), runner = null', 'attempts may count down'
);

select throws_like(format('select mend.scan(%L, 1, %L)', 'jobs', t.worker), 'bad runnable_when: ' || t.says, t.worker)
from (
    values
    ('true) or (true', '%syntax error%'), ('true; delete from jobs', '%'), ('', '%'), ('attempts', '%boolean%'),
    ('nope = 1', '%"nope" does not exist%'), ('status = $1', '%$1 is a parameter%'), ('id < ?', '%? is a parameter%'),
    ('pg_try_advisory_lock(id)', '%takes a lock%')
) as t (worker, says);
select throws_like($$select mend.scan(runnable_when => 'true')$$, 'bad only_table%', 'a condition is for one table');

create function wipe() returns boolean language sql as 'delete from jobs returning true';
select alike(problem, '%read-only%', 'a condition cannot write') from mend.scan('jobs', runnable_when => 'wipe()');
select bag_eq('table jobs', 'table as_it_was', 'and nothing was written');

select is(
    mend.guess_runnable_when('jobs'),
    $$status = 'queued' and attempts < max_attempts and (run_at is null or run_at <= now())$$,
    'the guess comes from the default and the columns'
);
create index on jobs (run_at) where status = 'queued' and attempts < 5;
select alike(mend.guess_runnable_when('jobs'), $$status = 'queued' and attempts < 5 and (run_at%$$, 'or from an index');
alter table jobs add amount numeric;
select is(mend.guess_runnable_when('jobs'), null, 'and there is none for payments');

select * from finish();
rollback;
