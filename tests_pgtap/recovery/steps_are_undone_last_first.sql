-- Compensation after a permanent failure, a cancel or an operator's call.
begin;
select no_plan();

select test.order('k'), test.begin_step('k', 'ship');
select is((test.fail('k', class => 'permanent')).state, 'compensating', 'a permanent failure starts compensation');
select is(test.claim('orders'), '{}', 'and no forward step can be claimed');
select is(array(select state from mend.compensations order by seq), '{pending,undoing}', 'its progress shows');
select throws_ok($$ select mend.report_success('orders', 'k') $$, 'MN003', null, 'it cannot succeed half undone');
select is(
    test.work('undo'),
    jsonb_build_object(
        'task_id', test.id('k'), 'key', 'k', 'payload', '{"sku": 7}'::jsonb, 'step', 'charge', 'result', 'c-1'
    ),
    'the last step is undone first, alone'
);
select is(test.work('undo') ->> 'step', 'reserve', 'then the one before');
select results_eq(
    'select compensated, unfinished_step from mend.dead_letters',
    $$ values (true, 'ship') $$, 'then it is a dead letter'
);
select is(test.alerts(), '{incident}', 'with one alert');
select mend.redrive(queue => 'orders');
select is((select checkpoints from mend.claim('orders')), '{}', 'a redrive starts from the first step');
select test.complete('k');

select test.order('c'), mend.cancel(test.id('c'), 'customer asked'), mend.cancel(test.id('c'), 'customer asked');
select throws_ok($$ select test.checkpoint('c', 'ship') $$, 'MN001', null, 'cancel cuts the worker off');
select test.work('undo'), test.work('undo');
select results_eq(
    $$ select state, note from test.task('c') $$,
    $$ values ('cancelled', 'customer asked') $$, 'undoes, then closes'
);
select lives_ok($$ select mend.cancel(test.id('c')) $$, 'cancelling again is harmless');
select throws_ok($$ select mend.cancel(test.id('k')) $$, 'MN003', null, 'but a task that succeeded cannot be');

select test.order('x'), mend.set_policy('orders', max_attempts => 1), test.fail('x'), mend.compensate(test.id('x'));
select throws_ok($$ select mend.compensate(test.id('x')) $$, 'MN003', null, 'compensation runs once at a time');
select test.work('undo'), test.work('undo');
select is((select compensated from mend.dead_letters), true, 'an operator can undo a task that ran out of attempts');
select test.order('y'), mend.compensate(test.id('y'));
select is(test.state('y'), 'compensating', 'or one that is running');

select * from finish();
rollback;
