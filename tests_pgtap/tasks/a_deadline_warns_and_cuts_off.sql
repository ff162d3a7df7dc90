-- Deadlines, from the warning to compensation.
begin;
select no_plan();

select mend.create_queue('orders', deadline => '100 s', owner => 'shop'), test.order('k');
select is(test.poll('79 s'), '{}', 'all is quiet');
select is(test.poll('1 s'), '{"deadline_warned": 1}', 'until 80%');
select is(test.poll('1 s'), '{}', 'which warns once');

select throws_ok(
    $$ select mend.extend_deadline(test.id('k'), '1 min', '') $$, '22023', null, 'an extension needs a reason'
);
select is(mend.extend_deadline(test.id('k'), '100 s', 'slow courier'), mend.now() + '119 s', 'and moves the deadline');
select is(test.poll('79 s'), '{"deadline_warned": 1}', 'with a new warning');

select is(test.poll('40 s'), '{"expired": 1}', 'at the deadline');
select throws_ok($$ select test.complete('k') $$, 'MN001', null, 'the worker is cut off');
select test.work('undo'), test.work('undo');
select results_eq(
    'select reason, compensated from mend.dead_letters',
    $$ values ('deadline', true) $$, 'its steps are undone'
);
select is(test.alerts(), '{deadline_warning,deadline_warning,incident}', 'and its owner is alerted');
select throws_ok(
    $$ select mend.extend_deadline(test.id('k'), '1 min', 'x') $$, 'MN003', null, 'it is too late to extend'
);
select mend.redrive(queue => 'orders');
select is((test.task('k')).deadline_at, mend.now() + '100 s', 'a redrive starts the deadline afresh');

select test.queue('q'), mend.enqueue('q', key => 'later', run_at => mend.now() + '1 hour', deadline => '1 min');
select is((test.task('later')).deadline_at, mend.now() + '61 min', 'a deadline runs from when the task is first due');
select test.advance('61 min');
select is(test.claim('q') || test.state('later'), '{dead}', 'a task past it is not handed out, even with no poller');

select * from finish();
rollback;
