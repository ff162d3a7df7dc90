begin;
select no_plan();

select test.outbox($$ failed_since => 'gave_up_at', running_since => 'started_at', stuck_after => '10 min' $$);
select test.advance('5 days');
select test.give_up('{1}');
select test.poll('90 s');
select is(test.wait('1'), '30 s', 'the wait runs from when the row failed');
select test.give_up('{1}');
select test.poll();
select is((test.task('1')).failures, 2, 'a later time is another failure');
update outbox set last_error = 'edited' where id = 1;
select is(test.poll(), '{}', 'and an edit is none');
select mend.cancel(test.id('1'));

update outbox set gave_up_at = mend.now() - interval '4 days' where id = 2;
select test.poll();
select is((select reason from mend.dead_letters), 'stale', 'a failure older than max_age is not retried');

update outbox set started_at = mend.now(), last_error = 'of an earlier try' where id in (3, 4);
update outbox set sent_at = now() where id = 4;
select is(test.poll('10 min'), '{}', 'a row may run for stuck_after');
select is(test.poll('1 s'), '{"failures_seen": 1}', 'and then it has failed');
select results_eq(
    $$ select class, message from mend.dashboard where key = '3' $$,
    $$ values ('timeout', 'still running after 00:10:00: its worker may have crashed') $$, 'with a timeout'
);
select is(test.poll('2 min'), '{"requeued": 1}', 'it is requeued like any other');
select is(test.poll('30 min'), '{}', 'a start that retry_set left in place is not another crash');
update outbox set started_at = mend.now() where id = 3;
select is(test.poll('11 min'), '{"failures_seen": 1}', 'but a new one is');

select * from finish();
rollback;
