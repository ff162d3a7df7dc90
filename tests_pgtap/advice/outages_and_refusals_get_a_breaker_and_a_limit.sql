-- Advice on the whole queue's calls, taken and then tried on the same trouble again.
begin;
select no_plan();
\ir world.psql

select test.queue('healthy');
select test.add('healthy', 20, 'HTTP 503', '1 min'), test.add('healthy', 30), test.play('healthy', '1 hour');
select is(test.findings('healthy'), '{}', 'failures that the first retry mends get no advice');

select test.queue('down');
select test.add('down', 30, 'HTTP 503', '15 min'), test.play('down', '1 hour');
select results_eq(
    $$select evidence, statement from mend.advise('down', mend.fingerprint('HTTP 503'))$$,
    $$values (
        '90 failures came in bursts that hit 30 tasks, as many as 30 in five minutes. 60 of those calls were retries, '
        'and 30 left a task with no attempt.', 'select mend.set_breaker(''down'');')$$,
    'an outage gets a breaker, and is not taken for a cause that never recovers'
);
select is(test.toll('down')::text, '(90,30)', 'it cost every task');
select test.take_advice('down');
select is(test.findings('down'), '{}', 'once taken, the advice is gone');
select test.add('down', 30, 'HTTP 503', '15 min'), test.play('down', '1 hour');
select ok(failed_calls < 30 and dead = 0, 'the same outage now costs under a third of the calls, and no task')
from test.toll('down');

select test.jobs();
select mend.attach('jobs', 'jobs');
select mend.report_failure('jobs', n::text, 'HTTP 503') from generate_series(1, 2), generate_series(1, 20) as n;
select is(test.findings('jobs'), '{}', 'at a table, failures alone may be a steady trickle');
select test.advance('1 hour');
select alike((test.findings('jobs'))[1], '%Set a breaker%', 'until quiet shows that they were a burst');

select test.queue('orgs');
select test.add('orgs', 20, 'HTTP 503', '15 min', 'acme'), test.add('orgs', 2, org => 'globex');
select test.play('orgs', '1 hour');
select alike((select statement from mend.advise('orgs')), '%per => ''org''%', 'one org''s outage holds only that org');

truncate test.made;
select test.queue('fast');
select test.add('fast', 40), test.play('fast', '1 hour', allowed => 10);
select is(
    test.findings('fast'), '{"The provider refuses calls for coming too fast. Limit them to 9 a minute."}',
    '429s get a limit below what was accepted'
);
select is(test.toll('fast')::text, '(60,0)', 'they cost more calls than the work did');
select test.take_advice('fast');
select is(test.findings('fast'), '{}', 'once taken, the advice is gone');
select test.add('fast', 40), test.play('fast', '6 min', allowed => 10);
select is((select count(*) from test.made where is_ok), 40::bigint, 'the same work is now done in five minutes');
select is(test.toll('fast')::text, '(0,0)', 'with no call refused');

select test.queue('brisk'), mend.set_policy('brisk', delay => '1 s', backoff => 'fixed');
select test.add('brisk', 18), test.play('brisk', '1 min', allowed => 3, per => '1 s');
select alike((test.findings('brisk'))[1], '%2 a second.', 'a provider that counts by the second is seen to');

select * from finish();
rollback;
