-- A library's table that lacks what its preset uses is refused by name.
begin;
select no_plan();

create table que_jobs (
    job_id bigint primary key, job_class text, args json, run_at timestamptz, error_count integer, last_error text
);
select throws_ok(
    $$ select mend.watch('jobs', 'que_jobs') $$, '22023',
    'The preset que is for Que up to 2.4, from its migration 4 on, and public.que_jobs lacks column id, '
    'column last_error_message, column last_error_backtrace, column finished_at, column expired_at.',
    'the refusal names the preset, its versions and what is missing'
);
select is((mend._preset_for('que_jobs', null)).settings, null, 'and there are no settings to use by mistake');

create table job (id uuid, name text, singletonkey text, singletonon timestamp, keepuntil timestamptz);
select throws_like(
    $$ select mend.watch('jobs', 'job') $$, '%pg_boss is for pg-boss 10 to 12%column keep_until%',
    'pg-boss 9 spelled its columns differently'
);

create table procrastinate_jobs (
    id bigint,
    queue_name text,
    task_name text,
    status text,
    queueing_lock text,
    abort_requested boolean,
    worker_id bigint
);
create table procrastinate_events ();
create schema elsewhere;
create table elsewhere.procrastinate_workers ();
select throws_like(
    $$ select mend.watch('jobs', 'procrastinate_jobs') $$,
    '% lacks table procrastinate_workers, function procrastinate_retry_job_v2.',
    'its other tables and functions must be in its own schema'
);
select throws_like(
    $$ select mend.watch('jobs', 'job', preset => 'oban') $$, 'The preset oban % public.job lacks column state, %',
    'a preset that is named is checked too'
);

select * from finish();
rollback;
