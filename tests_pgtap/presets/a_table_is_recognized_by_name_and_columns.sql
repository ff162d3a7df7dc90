-- Which preset a table gets, and when it gets none.
-- noqa: disable=RF05
begin;
select no_plan();

create function pg_temp.preset(relation regclass, wanted text default null) returns text
language sql as $$
    select p.name from mend._preset_for(relation, wanted) p;
$$;

create schema "Odd {table} 100%";
create table "Odd {table} 100%".app_solid_queue_failed_executions (job_id bigint, error text, created_at timestamp);
create table "Odd {table} 100%".app_solid_queue_jobs (id bigint, class_name text);
select is(
    pg_temp.preset('"Odd {table} 100%".app_solid_queue_failed_executions'), 'solid_queue',
    'a table is recognized in any schema, and behind a prefix where its library allows one'
);
select alike(
    (mend._preset_for('"Odd {table} 100%".app_solid_queue_failed_executions', null)).settings ->> 'kind_from',
    '% from "Odd {table} 100_".app_solid_queue_jobs %', 'its other tables are named in full, with that prefix'
);

create table job (id bigint, name text, state text, retry_count integer, output jsonb);
create table jobs (id bigint, task_id integer, attempts integer, last_error text);
create table failed_jobs (id bigint, queue text, payload text, exception text, failed_at timestamptz);
create table workflow_status (id bigint, status text, error text);
create table queue_job (id bigint, uuid text, state text, retry integer);
create table messenger_messages (id bigint, body text, sender text, delivered_at timestamptz);
create table state (id bigint, name text);
select is(row(p.*)::text, '(,,,)', format('a home-made %s is no library''s', t))
from unnest('{job,jobs,failed_jobs,workflow_status,queue_job,messenger_messages}'::regclass[]) as t
cross join mend._preset_for(t, null) as p;

create table celery_taskmeta (task_id text primary key, status text, date_done timestamp, traceback text);
select ok(not (mend._preset_for('celery_taskmeta', null)).settings ? 'kind_from', 'an optional column may be absent');
alter table celery_taskmeta add column name text;
select is((mend._preset_for('celery_taskmeta', null)).settings ->> 'kind_from', 'name', 'and is used if it is there');

alter table celery_taskmeta rename to results;
select is(pg_temp.preset('results'), null, 'a renamed table is not guessed at');
select is(pg_temp.preset('results', e' CELERY\n'), 'celery', 'but its preset can be named, in any case');
select is(pg_temp.preset('job', spelling), 'pg_boss', spelling || ' is pg_boss')
from unnest('{pg-boss,pg_boss,PgBoss}'::text[]) as spelling;
select throws_ok($$ select pg_temp.preset('results', 'sidekiq') $$, '22023', 'bad preset: ''sidekiq''');
select is(pg_temp.preset(null), null, 'no table has no preset');

create role stranger;
grant usage on schema mend to stranger;
select set_config('test.table', '"Odd {table} 100%".app_solid_queue_failed_executions'::regclass::oid::text, true);
select mend.grant_access('stranger', 'viewer');
set local role stranger;
select is(
    (select p.name || coalesce(p.problem, '') from mend._preset_for(current_setting('test.table')::oid, null) as p),
    'solid_queue', 'it takes no right on the table or its schema'
);
reset role;

select * from finish();
rollback;
