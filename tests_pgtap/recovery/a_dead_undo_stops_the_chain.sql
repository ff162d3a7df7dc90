-- An undo that fails, and the ways on from there.
begin;
select no_plan();

select test.order('k'), test.fail('k', class => 'permanent');
select mend.fail(task_id, token, 'HTTP 503') from mend.claim('undo');
select test.advance('2 min');
select is(test.work('undo', 'refund refused') ->> 'step', 'charge', 'an undo has retries of its own');
select is(array(select state from mend.compensations order by seq), '{pending,stuck}', 'when it dies the chain stops');
select is(test.alerts(), '{incident,undo_failed}', 'and a person is alerted');
select is(test.state('k'), 'compensating', 'the task is not done compensating');

select mend.redrive(queue => 'undo');
select is(test.work('undo') ->> 'step', 'charge', 'redriven, the undo runs again');
select is(test.work('undo', 'no') ->> 'step', 'reserve', 'and the chain goes on');
select mend.resolve(incident_id => test.incident());
select is(
    array(select state from mend.compensations order by seq), '{resolved,undone}',
    'as it does when one is resolved'
);
select is((select compensated from mend.dead_letters), false, 'but then the task does not read as compensated');

select test.order('w'), test.fail('w', class => 'permanent'), test.work('undo', 'no');
select mend.resolve(incident_id => test.incident(), status => 'wontfix');
select test.work('undo'), mend.redrive(array[test.id('w')]);
select is((select checkpoints from mend.claim('orders')), '{"charge": "c-1"}', 'a step left done is not run again');

select * from finish();
rollback;
