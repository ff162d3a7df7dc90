-- Advice to wait longer and advice to stop, each taken and then tried on the same trouble again.
begin;
select no_plan();
\ir world.psql

select test.queue('late'), mend.set_policy('late', step => 'send', max_attempts => 2);
select test.add('late', 12, 'HTTP 503 index is rebuilding', '2 hours'), test.play('late', '2 hours');
select is(test.findings('late'), '{}', 'dead letters alone do not say that it recovers');
select mend.redrive(queue => 'late'), test.play('late', '1 hour');
select results_eq(
    $$select finding, evidence from mend.advise('late')$$,
    $$values (
        '"HTTP 503 index is rebuilding" recovers, but later than the policy waits. Retry it for 2 hours.',
        '12 tasks ran out of attempts on it. 12 of them succeeded later, nine in ten within 2 hours of first failing. '
        'The policy gives up after 6 minutes.')$$,
    'a redrive does'
);
select is(cardinality(test.findings('late', mend.fingerprint('HTTP 503 index is rebuilding'))), 1, 'for that cause');
select is(test.findings('late', mend.fingerprint('boom')), '{}', 'and no other');
select is((select failed_calls from test.toll('late')), 36::bigint, 'it cost three calls a task, and a redrive');

select test.take_advice('late');
select is(test.findings('late'), '{}', 'once taken, the advice is gone');
select test.add('late', 12, 'HTTP 503 index is rebuilding', '2 hours'), test.play('late', '4 hours');
select is(test.toll('late')::text, '(24,0)', 'the same trouble now costs fewer calls, and no task');
select is(
    (select retry_at - mend.now() from mend.report_failure('late', 'k', 'HTTP 503 Service Unavailable')), '2 min',
    'another cause is retried as before'
);
select is(
    (mend.get_policy('late', 'send', 'cause_' || mend.fingerprint('HTTP 503 index is rebuilding'))).max_attempts, 4,
    'a step''s policy does not undo it'
);

select test.queue('bug');
select test.add('bug', 10, 'no column named total', '2 hours'), test.play('bug', '2 hours');
select mend.redrive(queue => 'bug'), test.play('bug', '1 hour');
select is(test.findings('bug'), '{}', 'an unknown error that went away once may be a bug that was fixed');
select test.add('bug', 2, 'no column named total', '2 hours'), test.play('bug', '2 hours');
select mend.redrive(queue => 'bug'), test.play('bug', '1 hour');
select alike((test.findings('bug'))[1], '%recovers, but later%', 'but not if it comes and goes again');

select test.queue('slow'), mend.set_breaker('slow', failures => 1000, min_calls => 1000);
select test.add('slow', 10, 'not ready', '5 min'), test.add('slow', 10, 'not ready', '20 min');
select test.play('slow', '1 hour');
select alike((select evidence from mend.advise('slow')), '%10 succeeded on it and 10 were given up%', 'late successes');
select test.toll('slow'), test.take_advice('slow');
select test.add('slow', 1, 'not ready', '1 min'), test.play('slow', '3 min');
select is((select count(*) from test.made where queue = 'slow' and is_ok), 1::bigint, 'early retries are kept');
select test.add('slow', 2, 'not ready', '20 min'), test.play('slow', '1 hour');
select is((select dead from test.toll('slow')), 0::bigint, 'and those that need longer are saved');
select is(test.findings('slow'), '{}', 'which ends the advice');

-- Text that would break out of a careless literal or pattern.
create table odd as
select
    e'it''s a \\ $$ %s\n"queue"' as queue,
    e'no plan (.*) for o''brien \\1 [\n''); drop table odd; --' as error;
select test.queue(queue) from odd;
select test.add(queue, 19, error), test.add(queue, 5), test.play(queue, '1 hour') from odd;
select is(test.findings(queue), '{}', 'a thin history gets no advice') from odd;
select test.add(queue, 1, error), test.play(queue, '1 hour') from odd;
select alike(a.finding, '%never recovers. Stop retrying it.', 'a cause that no task gets past')
from odd, mend.advise(odd.queue) as a;
select is(test.toll(queue)::text, '(60,20)', 'cost three calls a task') from odd;

select test.queue('undo'), mend.set_compensation(queue, 'charge', 'undo') from odd;
select alike(a.statement, '%''cause_%max_attempts => 1%', 'where steps can be undone it is not made permanent')
from odd, mend.advise(odd.queue) as a;
select mend.unset_compensation(queue, 'charge') from odd;

set local standard_conforming_strings = off;
select test.take_advice(queue) from odd;
reset standard_conforming_strings;
select test.add(queue, 20, error), test.play(queue, '1 hour') from odd;
select is(test.toll(queue)::text, '(20,20)', 'and now costs one') from odd;
select is(test.findings(queue), '{}', 'once taken, the advice is gone') from odd;
select is(mend.classify('no plan at all', queue => queue), 'unknown', 'a like error is left alone') from odd;

select test.queue('given', max_attempts => 2);
select mend.report_failure('given', n::text, 'boom', class => 'unknown')
from generate_series(1, 2), generate_series(1, 20) as n;
select is(test.findings('given'), '{}', 'while nothing succeeds, it may be an outage');
select test.add('given', 5), test.play('given', '1 s');
select results_eq(
    $$select statement, evidence like '%change the class there.' from mend.advise('given')$$,
    'values (null, true)', 'no statement can override a class that the worker gives'
);
select mend.report_success('given', '1');
select is(test.findings('given'), '{}', 'one recovery is enough to keep retrying');

select test.advance('31 days');
select is(test.findings(), '{}', 'old history gets no advice');

select * from finish();
rollback;
