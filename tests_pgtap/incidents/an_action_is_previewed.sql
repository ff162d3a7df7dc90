-- What `actions` offers works, and touches the tasks that `preview` lists.
begin;
select no_plan();

select test.order('half done'), test.bury('orders', 'a', org => 'acme'), test.bury('orders', 'b', org => 'globex');
select mend.enqueue('orders', key => 'later', run_at => mend.now() + '1 day');

select is(mend.actions(test.id('a')), '{redrive,resolve,cancel}', 'a dead letter');
select is(mend.actions(test.id('later')), '{run_now,resolve,cancel}', 'a task that waits');
select is(mend.actions(test.id('half done')), '{cancel}', 'a task that runs');
select is(mend.actions(incident_id => test.incident()), '{acknowledge,redrive,resolve,cancel}', 'an incident');
select is(mend.actions(queue => 'orders'), '{pause}', 'a queue');
select throws_ok('select mend.actions()', '22023', null, 'one of them must be named');

select is((mend.preview('redrive', incident_id => test.incident())).tasks, array[test.id('b')], 'one org''s tasks');
select is(
    (mend.preview('redrive', incident_id => test.incident(), all_orgs => true)).tasks,
    array[test.id('a'), test.id('b')], 'or the cause''s'
);
select matches(
    (mend.preview('cancel', array[test.id('half done')])).steps_to_undo, 'charge', 'with what there is to undo'
);
select throws_ok($$select mend.preview('burn', '{1}')$$, '22023', null, 'an unknown action is refused');

select mend.set_escalation('orders', '{owner,lead}'), mend.pause('orders');
select mend.acknowledge(test.incident(), all_orgs => true);
select is(mend.actions(incident_id => test.incident()), '{escalate,redrive,resolve,cancel}', 'actions follow state');
select is(mend.actions(queue => 'orders'), '{resume}', 'also a queue''s');
select is(mend.count_waiting('orders'), 1::bigint, 'whose waiting tasks are counted');
select is(mend.count_waiting('orders', 'acme'), 0::bigint, 'by org too');
select mend.resolve(array[test.id('a')]);
select is(mend.actions(test.id('a')), '{reopen}', 'a resolved task');

select mend.cancel(test.id('half done')), test.claim('undo');
select mend.fail(task_id, test.token(task_id), 'no', class => 'permanent') from mend.tasks where queue = 'undo';
select results_eq(
    $$select title, (mend.preview('cancel', array[task_id])).steps_not_undone,
    mend.incident(incident_id) ->> 'not_undone'
    from mend.dead_letters where queue = 'undo'$$,
    $$select 'Undo charge of half done', s, s from concat('step charge of task ', test.id('half done')) s$$,
    'a failed undo is named for its step, and says what stays done'
);

select test.outbox('retry => false'), test.poll(), test.give_up('{1}'), test.poll('1 min');
select is(mend.actions(test.id('1')), '{resolve,cancel}', 'a table that is only observed cannot be retried');

select * from finish();
rollback;
