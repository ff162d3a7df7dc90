-- Which tables discover lists, and that it offers a retry for none but a library's.
begin;
select no_plan();

create table jobs (id int primary key, status text default 'pending', error text) partition by hash (id);
create table jobs_part partition of jobs for values with (modulus 1, remainder 0);
create table outbox (id int primary key, last_error text, gave_up_at timestamptz, sent_at timestamptz);
create table emails (like jobs including all);
create table jobs_archive (like jobs including all);
create table keyless_jobs (id int, status text default 'pending', error text);
create table vague_jobs (id int primary key, status text, error text);
create table payments (id int primary key, status text default 'pending', failure_reason text);
create table todo_tasks (id int primary key, status text check (status in ('open', 'done')));
create table celery_taskmeta (task_id text primary key, status text, date_done timestamp, traceback text);
create table oban_jobs (id int primary key, worker text, args jsonb, state text);
create temporary table my_jobs (like jobs including all);
create view recent_jobs as select * from jobs;

insert into jobs values (1, 'failed'), (2, 'failed'), (3, 'done');
insert into emails select * from jobs;
insert into jobs_archive select * from jobs;
insert into keyless_jobs select * from jobs;
insert into payments select * from jobs;
insert into vague_jobs values (1, 'failed'), (2, 'new'), (3, 'queued');

select results_eq(
    $$select source, preset, failed_rows, statement ~ 'retry_set', statement ~ 'retry => false' from mend.discover()$$,
    $$values
    ('public.celery_taskmeta', 'celery', 0::bigint, false, false),
    ('public.emails', null, 2, false, true),
    ('public.jobs', null, 2, false, true),
    ('public.keyless_jobs', null, 2, false, true),
    ('public.oban_jobs', 'oban', null, false, false),
    ('public.outbox', null, 0, false, true),
    ('public.vague_jobs', null, 1, false, true)$$,
    'job tables are listed, and are only observed'
);
select alike(statement, '-- The preset oban is for %lacks column errors%', 'an unknown version is not guessed at')
from mend.discover() where preset = 'oban';
select results_eq(
    $$select failed_rows, retry from mend.scan('payments')$$, $$values (2::bigint, false)$$,
    'an ordinary table can be scanned by name, and is only observed'
);
select results_eq(
    $$select statement, problem ~ 'failed_when', notes from mend.scan('todo_tasks')$$,
    $$values (null, true, array[
        'Columns found: status (status).', $n$Statuses found: 'done' (done, 0 rows), 'open' (waiting, 0 rows).$n$])$$,
    'if nothing in it fails, scan says what it found and what it needs'
);
select alike(notes[cardinality(notes)], '%no unique index%', 'a table with no key is not retried')
from mend.scan('keyless_jobs', runnable_when => $$status = 'pending'$$);

select mend.attach('old', 'jobs', done_status => '{done}');
select is(statement, '-- Already followed by queue old.', 'an attached table needs no statement')
from mend.discover() where source = 'public.jobs';

create role reader;
select mend.grant_access('reader', 'viewer');
grant select on outbox to reader;
grant select (id) on emails to reader;
set session authorization reader;
select results_eq(
    $$select source, substring(statement from 'retry => false|^-- It could not be read') from mend.discover()$$,
    $$values ('public.emails', '-- It could not be read'), ('public.outbox', 'retry => false')$$,
    'a caller gets only the tables that they can read, and no retry that they could not make'
);
select throws_ok($$select mend.scan('jobs')$$, '42501', null, 'naming another is refused');
reset session authorization;

select * from finish();
rollback;
