-- The statements that scan writes for a worker's condition are run as they are, and then a row of each table fails.
-- noqa: disable=RF05
begin;
select no_plan();

create schema "It's odd";
create type phase as enum ('Queued', 'Running', 'Succeeded', 'Errored');
create table "It's odd"."$$ Mail\Jobs" (
    "Id" int primary key, "State" phase, "lastError" text, "lockedBy" text, attempts int, "maxAttempts" int
);
create table jobs (id int primary key, status text default 'NEW', error text, tries int);
create table "It's odd".jobs (
    ref int not null unique, status varchar(9) check (status in ('ready', 'failed', 'dead')), attempts int
);
create table outbox (id int primary key, last_error text, failed_at timestamp, finished_at timestamptz);
create table empty_queue (id int primary key, status text default 'pending', error text);
insert into "It's odd"."$$ Mail\Jobs" values (1, 'Running', null, 'w1', 3, 3);
insert into jobs values (1, 'RUNNING', null, 3), (2, 'FAILED', 'old', 3), (3, 'DONE', null, 1);
insert into "It's odd".jobs values (1, 'ready', 3), (2, 'ready', 1);
insert into outbox values (1);
select mend.create_queue('jobs');

select lives_ok(s.statement, s.source)
from (
    values
    ($t$"It's odd"."$$ Mail\Jobs"$t$, $$"State" = 'Queued' and "lockedBy" is null and attempts < "maxAttempts"$$),
    ('public.jobs', $$status = 'NEW' and tries < 3$$),
    ($$"It's odd".jobs$$, $$status in ('ready', 'failed')$$),
    ('outbox', 'failed_at is null and finished_at is null'),
    ('empty_queue', $$status = 'pending'$$)
) as w (source, runnable_when)
cross join mend.scan(w.source::regclass, runnable_when => w.runnable_when) as s;
select set_eq(
    'select queue from mend.watches', '{It_s_odd_Mail_Jobs,It_s_odd_jobs,empty_queue,jobs_2,outbox}'::text[],
    'each gets a queue of its own, and one that exists is left alone'
);
select is_empty($$select from mend.discover() where statement !~ '^-- Already'$$, 'and nothing is left to paste');

update "It's odd"."$$ Mail\Jobs" set "State" = 'Errored', "lastError" = 'timed out';
update jobs set status = 'FAILED' where id = 1;
update "It's odd".jobs set status = case ref when 1 then 'dead' else 'failed' end;
update outbox set failed_at = mend.now(), finished_at = mend.now();
insert into empty_queue values (1, 'failed');
select test.poll();
select test.poll('3 minutes');

select is(j::text, '(1,Queued,"timed out",,3,4)', 'a retry frees the lock and grants one more attempt')
from "It's odd"."$$ Mail\Jobs" as j;
select results_eq(
    'select status, tries from jobs where id < 3 order by id', $$values ('NEW', 2), ('FAILED', 3)$$,
    'statuses are spelt as the table spells them, and an old failure stays put'
);
select is(
    array(select status::text from "It's odd".jobs order by ref), '{ready,failed}',
    'a row that the application will retry is left to it'
);
select is(o::text, '(1,,,)', 'a table with no status has its times cleared') from outbox as o;
select is(status, 'pending', 'a table that was empty works too') from empty_queue;

update "It's odd"."$$ Mail\Jobs" set "State" = 'Succeeded';
update jobs set status = 'DONE' where id = 1;
delete from "It's odd".jobs;
update outbox set finished_at = mend.now();
update empty_queue set status = 'completed';
select test.poll('1 minute');
select is(array(select state::text from mend.tasks), array_fill('succeeded'::text, '{5}'), 'each sees its success');

select * from finish();
rollback;
