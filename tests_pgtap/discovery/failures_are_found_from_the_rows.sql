-- What scan makes of tables whose names do not say which rows have failed, or where the error is.
begin;
select no_plan();

create function pg_temp.argument(source regclass, name text) returns text language sql as $f$
    select btrim(regexp_replace(
        substring(statement from name || ' => ([$]{2}[^$]*[$]{2}|''[^'']*'')'), '\s+', ' ', 'g'), '$')
    from mend.scan(source);
$f$;

create table exports (id int primary key, state smallint default 10, tries int, last_error text);
insert into exports values
(1, 10, 1, 'reset'), (2, 20, 0, null), (3, 30, 1, null), (4, 30, 1, null), (5, 90, 4, 'down');
select is(pg_temp.argument('exports', 'failed_when'), $$'state = 90'$$, 'errors collect under the failed number');
select is(pg_temp.argument('exports', 'done_when'), $$'state = 30'$$, 'and most rows end under the one for success');

create table sms_outbox (id int primary key, tries int, sent_at timestamptz, locked_by text);
insert into sms_outbox values (1, 1, now(), null), (2, 2, null, null), (3, 6, null, null), (4, 6, null, 'w1');
select is(failed_rows, 1::bigint, 'attempts that are used up count, unless the last is still running')
from mend.scan('sms_outbox');

create table pushes (id int primary key, status text, attempts int, max_attempts int, next_try_at timestamptz);
insert into pushes values (1, 'failed', 1, 5, now() + '1 hour'), (2, 'failed', 5, 5, null);
select is(
    pg_temp.argument('pushes', 'failed_when'), $$status = 'failed' and attempts >= max_attempts$$,
    'a row that the application will retry is no failure'
);

create table inbox (id int primary key, handled_at timestamptz, error text);
insert into inbox values (1, now(), null), (2, now(), 'HTTP 500'), (3, null, null);
select is(failed_rows, 1::bigint, 'a row that ended with an error has failed') from mend.scan('inbox');
insert into inbox values (4, null, 'HTTP 500'), (5, null, 'HTTP 500');
select is(
    pg_temp.argument('inbox', 'done_when'), $$'handled_at is not null'$$, 'but not where errors come before the end'
);

create table builds (id int primary key, success boolean, subject text, summary text);
create table array_jobs (id int primary key, status text, errors jsonb[]);
create table json_jobs (id int primary key, status text, payload jsonb, meta jsonb);
insert into builds values (1, false, 'Your payment failed', 'connection refused'), (2, true, 'Hello', null);
insert into array_jobs values (1, 'failed', array['{"message": "HTTP 404"}', '{"message": "HTTP 503"}']::jsonb[]);
insert into json_jobs values (1, 'failed', '{"text": "an error"}', '{"last": {"error": "disk full"}, "host": "a"}');
select alike(s.causes #>> '{0,example}', t.expected, 'the error is read from ' || t.source)
from (
    values ('builds', 'connection refused'), ('array_jobs', '%HTTP 503%'), ('json_jobs', 'disk full')
) as t (source, expected)
cross join mend.scan(t.source::regclass) as s;

create table fresh_jobs (id int primary key, status int, error text);
insert into fresh_jobs values (1, 0), (2, 1);
select is(statement, null, 'numbers are not guessed at before anything has failed') from mend.scan('fresh_jobs');

insert into json_jobs values (2, 'in_progress');
select alike(notes::text, '%crash%no column says since when%', 'a crash could go unnoticed')
from mend.scan('json_jobs');
alter table json_jobs add started_at timestamptz, add updated_at timestamptz;
select alike(notes::text, '%running_since%started_at%', 'unless a column times it') from mend.scan('json_jobs');
select is(pg_temp.argument('json_jobs', 'failed_since'), null, 'the time of any update is no time of failure');

select * from finish();
rollback;
