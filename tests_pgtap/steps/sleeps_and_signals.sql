-- Waiting keeps no lease and spends no attempt.
begin;
select no_plan();

select test.queue('q', '1 s', 2), mend.enqueue('q', key => 'k'), test.claim('q');
create function pg_temp.sleep(step text, duration interval) returns text
language sql as $$
    select s.action from mend.sleep(test.id('k'), test.token(test.id('k')), step, duration) as s;
$$;
create function pg_temp.wait(step text, timeout interval default null) returns text
language sql as $$
    select concat_ws(' ', w.action, w.result)
    from mend.wait_for(test.id('k'), test.token(test.id('k')), step, timeout) as w;
$$;

select test.fail('k'), test.advance('1 s'), test.claim('q');
select is(pg_temp.sleep('cool off', '10 days'), 'wait', 'a sleep puts the task back');
select results_eq(
    $$ select state, attempt, lease_ends_at, run_at - mend.now() from test.task('k') $$,
    $$ values ('waiting', 0, null::timestamptz, interval '10 days') $$, 'until it is over'
);
select matches(
    (select detail from mend.explain(test.id('k')) where event = 'wait'), 'cool off sleeps', 'as explain says'
);
select test.poll('9 days');
select is(test.claim('q'), '{}', 'it does not go stale, though it had failed before');
select test.advance('1 day'), test.claim('q');
select is(pg_temp.sleep('cool off', '10 days'), 'skip', 'the time runs from the first call');
select is(pg_temp.sleep('cool off', '10 days'), 'skip', 'and stays over');
select is(pg_temp.sleep('none', '-1 s'), 'skip', 'a time that has passed is no wait');
select pg_temp.sleep('nap', '1 hour'), mend.run_now(array[test.id('k')]), test.claim('q');
select is(pg_temp.sleep('nap', '1 hour'), 'skip', 'run_now ends a sleep');

select mend.signal('q', 'k', 'vote', '1'), mend.signal('q', 'k', 'vote', '2');
select matches(
    (select detail from mend.explain(test.id('k')) where event = 'signal'), '^2 signals named vote',
    'early ones are kept'
);
select is(
    array[pg_temp.wait('vote'), pg_temp.wait('vote#2'), pg_temp.wait('vote'), pg_temp.wait('vote#3')],
    '{skip 1,skip 2,skip 1,wait}', 'and each wait takes the oldest, once'
);
select mend.signal('q', 'k', 'other');
select is(test.claim('q'), '{}', 'another signal does not wake it');
select mend.run_now(array[test.id('k')]), test.claim('q');
select is(pg_temp.wait('vote#3'), 'wait', 'nor does run_now end the wait');
select matches(
    (select detail from mend.explain(test.id('k')) where event = 'wait'), 'for the signal vote, and has no timeout',
    'explain names the signal'
);
select is(test.alerts(), '{}', 'nobody is alerted at first');
select test.poll('15 days');
select is(test.alerts(), '{stalled}', 'but a signal that never comes is noticed');
select is(mend.signal('q', 'k', 'vote', '3'), test.id('k'), 'a signal returns its task');
select is(test.claim('q'), '{k}', 'which is due at once');
select is(pg_temp.wait('vote#3'), 'skip 3', 'with the payload');

select pg_temp.wait('approval', '1 day'), test.advance('1 day'), test.claim('q');
select is(pg_temp.wait('approval', '1 day'), 'timeout', 'a wait can time out');
select mend.signal('q', 'k', 'approval', 'true');
select is(pg_temp.wait('approval', '1 day'), 'timeout', 'and a later attempt sees the same');
select is(pg_temp.wait('approval#2', '0'), 'skip true', 'the late signal is there for the next');

select throws_ok($$ select pg_temp.sleep('x', null) $$, '22023', null, 'a sleep needs a duration');
select throws_ok($$ select mend.signal('q', 'nobody', 'x') $$, 'MN002', null, 'a signal needs a task');
select test.complete('k');
select throws_ok($$ select mend.signal('q', 'k', 'x') $$, 'MN003', null, 'that is open');
select mend.enqueue('q');
select throws_ok(
    $$ select mend.wait_for(task_id, token, 'x') from mend.claim('q') $$, 'MN003', null, 'a wait needs a key'
);

select * from finish();
rollback;
