-- Registering with a real pg_cron. That the jobs fire is tested from Python, which can commit.
begin;
select no_plan();

select throws_ok('select mend.schedule_cron()', 'MN003', null, 'without pg_cron the error says what to do');
select is(mend.unschedule_cron(), 0, 'and there is nothing to remove');

select current_setting('shared_preload_libraries') ~ 'pg_cron' as has_cron \gset
\if :has_cron
create extension pg_cron;
select mend.schedule_cron(), mend.schedule_cron('*/5 * * * *');
select is(
    array(select jobname || ' ' || schedule from cron.job order by jobname),
    '{pg_mend alerts */5 * * * *,pg_mend log 17 * * * *,pg_mend poll */5 * * * *,pg_mend work */5 * * * *}',
    'scheduling again replaces the jobs'
);
select throws_ok($$ select mend.schedule_cron('* * * * * *') $$, '22023', null, 'six fields would be misread');

insert into cron.job_run_details (jobid, runid, end_time)
select jobid, n, now() - interval '1 day' * n
from cron.job, unnest('{6,8}'::integer[]) as n
where jobname = 'pg_mend poll'
union all
select -1, 9, now() - interval '9 days';
select command from cron.job where jobname = 'pg_mend log' \gexec
select is(
    array(select runid from cron.job_run_details order by runid), '{6,9}',
    'the log job prunes only its own old runs'
);

insert into cron.job_run_details (jobid, runid, username, command, start_time)
select -2, 100 + jobid, current_user, command, now() - interval '8 days' from cron.job
union all
select -2, 10, current_user, 'select 1', now() - interval '8 days'
union all
select -2, 11, 'another', 'call mend.work()', now() - interval '8 days';
select command from cron.job where jobname = 'pg_mend log' \gexec
select is(
    array(select runid from cron.job_run_details order by runid), '{6,9,10,11}',
    'which include those of its former jobs, and those that never ended'
);

update pg_extension set extversion = '1.4-1' where extname = 'pg_cron';
select throws_ok($$ select mend.schedule_cron('10 seconds') $$, '22023', null, 'seconds need pg_cron 1.5');
select is(mend.unschedule_cron(), 4, 'and all can be removed');
\else
select skip('this server has no pg_cron', 6);
\endif

select * from finish();
rollback;
