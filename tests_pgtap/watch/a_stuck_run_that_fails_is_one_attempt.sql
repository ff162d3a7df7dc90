begin;
select no_plan();

select test.outbox($$ running_since => 'started_at', stuck_after => '10 min' $$);
update outbox set started_at = mend.now() where id in (1, 2);
select is(test.poll('601 s'), '{"failures_seen": 2}', 'two rows are stuck');
select mend.cancel(test.id('2'));
select test.poll('10 s');

select test.give_up('{1,2}');
select test.poll('10 s');
select is((test.task('1')).failures, 1, 'the worker''s own report of that run is no second attempt');
select test.poll('2 min');
select is(test.given_up(), '{2}', 'and does not override a person who cancelled the task');

select test.give_up('{1}');
select test.poll();
select is((test.task('1')).failures, 2, 'a failure after the row was requeued counts');

select * from finish();
rollback;
