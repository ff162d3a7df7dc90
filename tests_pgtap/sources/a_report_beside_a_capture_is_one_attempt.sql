-- An application that both updates its row and calls report_failure.
begin;
select no_plan();

select test.jobs();
select mend.attach('jobs', 'jobs', error_column => 'error'), mend.set_policy('jobs', jitter => 0);

select mend.report_failure('jobs', '1', 'from the report');
update jobs set status = 'failed' where id = 1;
select is(array(select message from mend.failures), '{from the report}', 'the report first');

update jobs set status = 'failed', error = 'from the row' where id = 2;
select mend.report_failure('jobs', '2', null, retry_after => '1 hour');
select results_eq(
    $$ select attempt, failures, test.wait('2') from test.task('2') $$, $$ values (1, 1, interval '1 hour') $$,
    'or the capture first, when the report''s details still count'
);
select is((select message from mend.dashboard where key = '2'), 'from the row', 'and the captured message is not lost');
select is((mend.report_failure('jobs', '2', 'again')).attempt, 2, 'one more report is one more attempt');

select mend.set_policy('jobs', max_attempts => 1);
update jobs set status = 'failed' where id = 3;
select is(
    (mend.report_failure('jobs', '3', 'slow down', http_status => 429)).state, 'waiting',
    'the report can spare the last attempt'
);
select is_empty(
    $$ select 1 from mend.incidents union select 1 from mend.tasks where queue = 'mend.alerts' $$,
    'leaving no incident or alert'
);

update jobs set status = 'failed' where id = 4;
select mend.report_failure('jobs', '4', 'the real cause');
select is(array(select message from mend.incidents), '{the real cause}', 'or give the incident its cause');
update jobs set status = 'running' where id = 4;
update jobs set status = 'failed' where id = 4;
select is(
    (mend.report_failure('jobs', '4', 'x', http_status => 429)).state, 'dead',
    'but it revives no older dead letter'
);

select test.queue('mender'), mend.set_recovery('jobs', 'mender'), mend.set_breaker('jobs', failures => 2);
update jobs set status = 'failed' where id = 5;
select mend.report_failure('jobs', '5', 'disk full', class => 'permanent');
select is(
    array(select payload ->> 'message' from mend.claim('mender', 9)), '{disk full}',
    'a recovery gets the report'
);
update jobs set status = 'failed' where id = 6;
select mend.report_failure('jobs', '6', 'disk full', class => 'permanent');
select is((select state from mend.breakers), 'closed', 'and a breaker counts only the report');

select mend.set_breaker('jobs', failures => 1);
update jobs set status = 'failed' where id = 7;
select mend.report_failure('jobs', '7', 'disk full', class => 'permanent');
select is((select state from mend.breakers), 'closed', 'also when the capture alone would have opened it');
select ok('breaker_opened' <> all (test.alerts()), 'which leaves no alert');

select * from finish();
rollback;
