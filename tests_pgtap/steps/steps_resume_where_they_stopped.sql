-- Checkpoints, and attempts that count per step.
begin;
select no_plan();

select
    test.queue('q'),
    mend.set_policy('q', step => 'c', delay => '7 s'),
    mend.enqueue('q', key => 'k'),
    test.claim('q');
select is(test.begin_step('k', 'a'), 'run', 'a new step runs');
select test.checkpoint('k', 'a'), test.checkpoint('k', 'b', 'false'), test.checkpoint('k', 'b', '"second"');
select test.begin_step('k', 'c'), test.fail('k');
select is(test.wait('k'), '7 s', 'a failure belongs to the step begun, whose policy applies');

select test.advance('7 s');
select is(
    (select checkpoints from mend.claim('q')), '{"a": null, "b": false}',
    'the next claim has the first result of each step'
);
select is(test.begin_step('k', 'a'), 'skip', 'a step with no result is done all the same');
select test.checkpoint('k', 'a');
select is((test.task('k')).attempt, 1, 'saving it again resets nothing');

select test.advance('4 min'), test.checkpoint('k', 'c', '0');
select results_eq(
    $$ select attempt, lease_ends_at - mend.now() from test.task('k') $$, $$ values (0, interval '5 min') $$,
    'a new checkpoint resets the attempts and renews the lease'
);

select mend.set_policy('q', max_attempts => 1), test.queue('undo'), mend.set_compensation('q', 'a', 'undo');
select test.begin_step('k', 'd'), test.fail('k');
select results_eq(
    'select reason, unfinished_step, compensated from mend.dead_letters', $$ values ('exhausted', 'd', false) $$,
    'out of attempts it is not compensated, and names the step whose effect is unknown'
);
select mend.redrive(queue => 'q');
select is((select checkpoints from mend.claim('q')), '{"a": null, "b": false, "c": 0}', 'so a redrive resumes it');
select throws_ok($$ select test.checkpoint('k', null) $$, '22023', null, 'a step needs a name');

select * from finish();
rollback;
