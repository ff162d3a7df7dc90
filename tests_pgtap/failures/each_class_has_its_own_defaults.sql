-- What each class does when no policy names it.
begin;
select no_plan();

select test.queue('q');

select is((mend.report_failure('q', 'p', 'x', class => ' Permanent ')).state, 'dead', 'permanent is never retried');
select is((select reason from mend.dead_letters), 'permanent', 'and says so');

select is( -- noqa: PRS
    array(
        select (o.attempt, o.retry_at - mend.now())::text
        from generate_series(1, 4) as n, mend.report_failure('q', 'r', 'slow down ' || n, http_status => 429) as o
    ),
    '{"(0,00:02:00)","(0,00:04:00)","(0,00:08:00)","(0,00:16:00)"}',
    'rate_limited waits longer each time and spends nothing'
);
select is(
    (mend.report_failure('q', 'r', 'boom')).retry_at - mend.now(), '2 min',
    'so a real failure still gets the first wait'
);

select results_eq(
    $$ select state, attempt, retry_at - mend.now(), escalation_level
        from mend.report_failure('q', 'a', 'no', http_status => 401) $$,
    $$ values ('waiting', 0, interval '1 hour', 2) $$, 'auth waits an hour, spends nothing and escalates at once'
);
select mend.report_failure('q', 'b', 'no', http_status => 401);
select is((select tasks from mend.incidents where class = 'auth'), 2::bigint, 'in one incident');
select is(mend.redrive(incident_id => test.incident()), 2, 'which can be redriven once the credentials are fixed');
select is(test.claim('q'), '{a,b}', 'without waiting out the hour');

select mend.report_failure('q', 'old', 'x', class => 'rate_limited'), test.advance('3 days');
select is(
    (mend.report_failure('q', 'old', 'x', class => 'rate_limited')).state, 'dead',
    'max_age ends what spends no attempt'
);

select mend.report_failure('q', 'forgotten', 'boom'), test.advance('21 days');
select is(test.claim('q'), '{}', 'a retry that is weeks late is not handed out');
select is((select reason from mend.dead_letters where key = 'forgotten'), 'stale', 'but becomes a dead letter');

select mend.report_failure('q', 'reprieved', 'boom'), mend.set_policy('q', max_age => '10 days'), test.poll('4 days');
select is(test.state('reprieved'), 'waiting', 'a longer max_age reaches tasks that have already failed');

select * from finish();
rollback;
