-- The failures of these libraries go straight to incidents, and their tables are never written.
begin;
select no_plan();
set local client_min_messages = warning;

create table good_jobs (
    id uuid primary key default gen_random_uuid(),
    job_class text,
    serialized_params jsonb,
    error text,
    error_event smallint,
    performed_at timestamp,
    finished_at timestamp,
    retried_good_job_id uuid
);
create table solid_queue_jobs (id bigint primary key, class_name text);
create table solid_queue_failed_executions (
    id bigserial primary key, job_id bigint unique, error text, created_at timestamp
);
create table failed_jobs (
    id bigserial primary key,
    uuid varchar(255) unique,
    connection text,
    queue text,
    payload text,
    exception text,
    failed_at timestamp(0)
);
create table celery_taskmeta (
    id serial primary key,
    task_id varchar(155) unique,
    status varchar(50),
    date_done timestamp,
    traceback text,
    name varchar(155)
);
create table workflow_status (
    workflow_uuid text primary key,
    status text,
    name text,
    authenticated_user text,
    executor_id text,
    error text,
    updated_at bigint default 1893456000000,
    completed_at bigint
);
create table workflow_output (workflow_uuid text primary key, output text, error text);
create table job (
    id bigint primary key,
    stateid bigint,
    statename text,
    invocationdata jsonb default '{"Type": "Shop.Mailer, Shop, Version=1.0.0.0", "Method": "Send"}',
    arguments jsonb,
    expireat timestamptz
);
create table state (
    id bigint primary key, jobid bigint, name text, createdat timestamptz default mend.now(), data jsonb
);
create table jobrunr_jobs (
    id nchar(36) primary key default gen_random_uuid(),
    jobasjson text,
    jobsignature varchar(512) default 'shop.Mailer.send(java.lang.String)',
    state varchar(36),
    updatedat timestamp default '2030-01-01'
);
create view tables (name) as
select unnest(array[
    'good_jobs', 'solid_queue_failed_executions', 'failed_jobs', 'celery_taskmeta', 'workflow_status', 'job',
    'jobrunr_jobs'
]);

select mend.watch(name, name) from tables;
select alike(p.note, '%so it is only observed.', name || ' says why')
from (select name::regclass from tables) as t (relation)
cross join mend._preset_for(relation, null) as p;

insert into good_jobs (job_class, error, finished_at, retried_good_job_id)
values
('MailJob', 'Mail::Refused: no stamps', '2030-01-01', null),
('Succeeded', null, '2030-01-01', null),
('WillRetry', 'Mail::Refused: no stamps', null, null),
('WasRetried', 'Mail::Refused: no stamps', '2030-01-01', gen_random_uuid());
insert into good_jobs (job_class, error, error_event, finished_at)
values
('RanOut', 'Mail::Refused: no stamps', 4, '2030-01-01'),
('DiscardedByHand', 'GoodJob::Job::DiscardJobError: Discarded through dashboard', 5, '2030-01-01'),
('DiscardOn', 'ActiveRecord::RecordNotFound: no such user', 5, '2030-01-01');

insert into solid_queue_jobs values (7, 'MailJob');
insert into solid_queue_failed_executions (job_id, error, created_at)
values
(7, '{"exception_class":"Mail::Refused","message":"no\u0000stamps","backtrace":["a.rb:1","b.rb:2"]}', '2030-01-01'),
(8, '{"exception_class":"Pruned","message":"its process is gone","backtrace":null}', '2030-01-01');

insert into failed_jobs (uuid, payload, exception, failed_at)
values (
    'u-1', '{"displayName":"App\\Jobs\\Mail","data":{"command":"s:5:\"\u0000*\u0000to\""}}',
    e'App\\Refused: no stamps in stock in /app/Mail.php:7\nStack trace:\n#0 {main}', '2030-01-01'
);

insert into celery_taskmeta (task_id, status, name, date_done, traceback)
values
('c-1', 'FAILURE', 'shop.mail', '2030-01-01', concat_ws(
    e'\n', 'Traceback (most recent call last):', '  File "a.py", line 1, in f', '    g()', 'KeyError: 1', '',
    'During handling of the above exception, another exception occurred:', '', 'Traceback (most recent call last):',
    '  File "b.py", line 7, in mail', '    send()', '    ^^^^^^', 'shop.Refused: no stamps', 'at all', ''
)),
('c-2', 'RETRY', 'shop.mail', null, null);

insert into workflow_status (workflow_uuid, status, name, error)
values
('w-1', 'ERROR', 'portable', '{"name": "Refused", "message": "no stamps"}'),
('w-2', 'ERROR', 'pickled', 'gASVJgAAAAAAAACMCGJ1aWx0aW5zlIwKVmFsdWVFcnJvcpSTlIwEYm9vbZSFlFKULg=='),
('w-3', 'MAX_RECOVERY_ATTEMPTS_EXCEEDED', 'crashing', null),
('w-4', 'SUCCESS', 'sound', null),
('w-5', 'ERROR', 'recent', null);
insert into workflow_output (workflow_uuid, error) values ('w-5', '{"name": "Refused", "message": "no ink"}');

insert into job (id, stateid, statename) values (1, 3, 'Failed'), (2, 5, 'Scheduled');
insert into state (id, jobid, name, data)
values
(1, 1, 'Failed', '{"ExceptionType": "System.Exception", "ExceptionMessage": "an earlier one"}'),
(3, 1, 'Failed', '{"ExceptionType": "Shop.Refused", "ExceptionMessage": "no stamps"}'),
(4, 2, 'Failed', '{"ExceptionType": "Shop.Refused", "ExceptionMessage": "it will retry"}'),
(5, 2, 'Scheduled', '{}');

insert into jobrunr_jobs (state, jobasjson)
values
('FAILED', '{"jobHistory": [
    {"state": "FAILED", "exceptionType": "java.lang.Exception", "exceptionMessage": "an earlier one"},
    {"state": "FAILED", "exceptionType": "shop.Refused", "exceptionMessage": "no\u0000stamps"}]}'),
('SCHEDULED', '{"jobHistory": [{"state": "FAILED", "exceptionMessage": "it will retry"}, {"state": "SCHEDULED"}]}');

create temporary view written as
select s.relname, s.n_tup_ins, s.n_tup_upd, s.n_tup_del from pg_stat_xact_user_tables as s
where s.schemaname = 'public';
create temporary table written_before as select * from written;

select test.poll(), test.poll('1 hour');
select bag_eq(
    'select queue, step, error_type, message from mend.failures',
    $$ values
        ('good_jobs', 'MailJob', 'Mail::Refused', 'Mail::Refused: no stamps'),
        ('solid_queue_failed_executions', 'MailJob', 'Mail::Refused', 'no stamps'),
        ('solid_queue_failed_executions', null, 'Pruned', 'its process is gone'),
        ('failed_jobs', 'App\Jobs\Mail', 'App\Refused', 'App\Refused: no stamps in stock'),
        ('celery_taskmeta', 'shop.mail', 'shop.Refused', e'shop.Refused: no stamps\nat all'),
        ('workflow_status', 'portable', 'Refused', 'no stamps'),
        ('good_jobs', 'RanOut', 'Mail::Refused', 'Mail::Refused: no stamps'),
        ('job', 'Shop.Mailer.Send', 'Shop.Refused', 'no stamps'),
        ('jobrunr_jobs', 'shop.Mailer.send', 'shop.Refused', 'no stamps'),
        ('workflow_status', 'recent', 'Refused', 'no ink'),
        ('workflow_status', 'pickled', null, null),
        ('workflow_status', 'crashing', null, 'MAX_RECOVERY_ATTEMPTS_EXCEEDED') $$,
    'each failure is seen, with its kind and error'
);
select is(
    (select traceback from mend.failures where task_id = test.id('7')), e'a.rb:1\nb.rb:2', 'a backtrace becomes lines'
);
select is((select count(incident_id) from mend.dead_letters), 12::bigint, 'all are in incidents');
select bag_eq('select * from written', 'select * from written_before', 'and no table was written');

delete from solid_queue_failed_executions;
delete from failed_jobs;
delete from celery_taskmeta;
select test.poll('1 hour');
select is_empty(
    $$ select 1 from mend.incidents where queue like '%failed%' and state <> 'closed' $$,
    'a retry with Solid Queue or Laravel deletes the row, which ends its incident'
);
select is(test.state('c-1'), 'dead', 'but a result that Celery has expired is still a failure');

select is_empty('select queue, problem from mend.watches where problem is not null', 'every row so far was understood');
set local client_min_messages = error;
insert into good_jobs (error_event) values (6);
insert into celery_taskmeta (task_id, status, traceback) values ('c-3', 'CRASHED', 'Traceback');
insert into workflow_status (workflow_uuid, status) values ('w-6', 'TIMED_OUT');
insert into job (id, statename) values (3, 'Faulted');
insert into jobrunr_jobs (state) values ('ABANDONED');
select test.poll('2 hours');
select bag_eq(
    $$ select queue from mend.watches where problem like '%does not know%' $$,
    '{good_jobs,celery_taskmeta,workflow_status,job,jobrunr_jobs}'::text[], 'a status that a preset lacks is reported'
);

select * from finish();
rollback;
