-- The statement of scan allows for locks that stay set, times with no zone, backoffs, brokers and pasted conditions.
begin;
select no_plan();

create function pg_temp.said(source regclass, worker text default null) returns text language sql as $f$
    select regexp_replace(concat_ws(' ', problem, array_to_string(notes, ' '), statement), '\s+', ' ', 'g')
    from mend.scan(source, runnable_when => worker);
$f$;
create function pg_temp.run(source regclass, worker text default null) returns void language plpgsql as $f$
declare
    -- The profiler of `make coverage` would evaluate a subquery in EXECUTE again, and crash if it were then null.
    to_run constant text := (select statement from mend.scan(source, runnable_when => worker));
begin
    execute to_run;
end;
$f$;

create table lk (
    id serial primary key, status text default 'pending', attempts int default 0, max_attempts int default 3,
    locked_at timestamptz, error text
);
insert into lk (status, attempts, locked_at, error) values
('done', 1, now(), null), ('failed', 3, now(), 'timeout'), ('pending', 0, null, null);
\set worker 'status in (''pending'', ''failed'') and attempts < max_attempts'
select is(failed_rows, 1::bigint, 'a lock that is left set hides no failure')
from mend.scan('lk', runnable_when => :'worker');
select doesnt_match(pg_temp.said('lk', :'worker'), 'locked_at is|running_since', 'nor is it taken to mean running');
select alike(
    pg_temp.said('lk', :'worker' || ' and locked_at is null'), $$%locked_at < now() - interval '1 hour'%$$,
    'a lock that the worker heeds is waited out'
);
update lk set locked_at = null;
select matches(
    pg_temp.said('lk', :'worker' || ' and locked_at is null'), 'failed_when [^,]*locked_at is null',
    'one that it clears marks the last attempt'
);
insert into lk (status, locked_at) values ('running', now());
select doesnt_match(
    pg_temp.said('lk', :'worker' || ' and locked_at is null'), 'failed_when [^,]*locked_at', 'unless a status does'
);

create table later_jobs (id int primary key, status int default 0, attempts int, error text);
insert into later_jobs values (1, 1, 1, null), (2, 2, 1, 'timeout'), (3, 3, 1, null), (4, 3, 1, null);
select pg_temp.run('later_jobs');
select alike(pg_temp.said('later_jobs'), '%only observed. To retry%', 'an observed table says how to go on');
select alike(pg_temp.said('later_jobs', 'status = 0'), $$%watch('later_jobs', %$$, 'and keeps its queue');
select pg_temp.run('later_jobs', 'status = 0');
select results_eq('select retry from mend.watches', 'values (true)', 'which then retries');
select is(statement, null, 'and needs no more') from mend.scan('later_jobs', runnable_when => 'status = 0');

create table two_jobs (id int primary key, status text, error text);
insert into two_jobs values (1, 'failed', 'timeout'), (2, 'done', null), (3, 'skipped', null);
select pg_temp.run('two_jobs');
select alike(
    pg_temp.said('two_jobs', $$status in ('new', 'skipped')$$), $$%reset => '{cancelled_when}'%$$,
    'what only the observing statement gave is reset'
);
select lives_ok($t$select pg_temp.run('two_jobs', $$status in ('new', 'skipped')$$)$t$, 'as watch allows');

set local timezone = 'Asia/Tokyo';
create table rem (id int primary key, status text, error text, send_at timestamp, updated_at timestamp);
insert into rem values (1, 'failed', 'timeout', localtimestamp - interval '1 hour', localtimestamp);
\set worker 'status = ''pending'' and send_at between now() - interval ''10 min'' and now()'
select matches(
    pg_temp.said('rem', :'worker'),
    $$moves send_at.*send_at at time zone 'Asia/Tokyo' between.*send_at = now\(\) at time zone 'Asia/Tokyo'$$,
    'a time with no zone is compared and set in the session''s, and a window that moves is noted'
);
select doesnt_match(pg_temp.said('rem', $$status = 'pending' and send_at <= now()$$), 'moves', 'a due time is not');
set local timezone = 'UTC';
select alike(pg_temp.said('rem', :'worker'), '%only observed, because its times%', 'rows can rule a zone out');
select alike(
    pg_temp.said('rem', replace(:'worker', 'now()', $$timezone('Asia/Seoul', now())$$)),
    $$%send_at = now() at time zone 'Asia/Seoul'%$$, 'the condition can name it'
);
alter table rem alter send_at set default now() at time zone 'Asia/Seoul';
select alike(pg_temp.said('rem', :'worker'), $$%send_at = now() at time zone 'Asia/Seoul'%$$, 'and so can a default');

create table "EmailJob" (
    id int primary key, status text check (status in ('pending', 'failed', 'done')), attempts int, run_at timestamptz,
    error text
);
insert into "EmailJob" values (1, 'failed', 3, now(), 'timeout');
select alike(pg_temp.said('"EmailJob"', t.worker), $t$%retry_set => $$status = 'pending'$$%$t$, t.worker)
from (
    values
    ($$status = 'pending' and run_at + attempts * interval '5 min' <= now()$$),
    ($$status = 'pending' and run_at + 2 ^ attempts * interval '1 min' <= now()$$),
    ($$j.status = 'pending' and j.id > 0$$),
    ($$"public"."EmailJob"."status" = 'pending'$$),
    ($$j.status = 'pending' and not exists (select from rem r where r.id = j.id and r.status = 'x' limit 1)$$),
    ($$status = 'pending' ORDER BY run_at LIMIT $1 FOR UPDATE SKIP LOCKED$$),
    ($$upper(status) = 'PENDING'$$)
) as t (worker);
select throws_like(
    $t$select pg_temp.said('"EmailJob"', $$j.status = 'pending' and u.id = 1$$)$t$, '%FROM-clause entry%',
    'the columns of a joined table are not taken for its own'
);
select alike(
    pg_temp.said('"EmailJob"', $$status = 'PENDING'$$), $$%spells it 'pending'. Check the case%$$, 'case is pointed out'
);

insert into "EmailJob" values (2, 'failed', 3, now(), 'other');
select alike(
    pg_temp.said('"EmailJob"', $$status = 'pending' and (id = 1 or attempts < 0)$$),
    '%makes 1 of them runnable. For a row like the other 1, the requeue is undone%', 'the rest are accounted for'
);

select doesnt_match(pg_temp.said('"EmailJob"'), 'broker', 'a plain table has no warning of a broker');
alter table "EmailJob" add "celeryTaskId" text;
select alike(pg_temp.said('"EmailJob"', w), '%"celeryTaskId"%from a broker%', 'one with a broker''s id has')
from unnest(array[null, $$status = 'pending'$$]) as w;

create table deliveries (id int primary key, status int default 0, retry_count int default 0, last_error text);
insert into deliveries values (1, 0, 0, null), (2, 2, 0, null), (3, 2, 0, null), (4, 3, 1, 'timeout');
select matches(
    pg_temp.said('deliveries', 'status in (0,3) and retry_count < 3'),
    'failed_when => .status in \(0, 3\) and retry_count >= 3.*least\(retry_count, 2\)',
    'the worker''s limit shows a failure before any row has reached it'
);

select * from finish();
rollback;
