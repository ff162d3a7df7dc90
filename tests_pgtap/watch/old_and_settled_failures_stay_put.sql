begin;
select no_plan();

select test.outbox(), mend.detach('outbox');
select test.give_up('{1}');
select test.outbox();
select is(test.poll('1 hour'), '{}', 'a row that failed before watch is left alone');

select test.give_up('{2,3,4}');
select test.outbox();
select test.poll();
select is(array(select key from mend.dashboard order by 1), '{2,3,4}', 'calling watch again loses no new failure');

select mend.resolve(array[test.id('2')]), mend.cancel(test.id('3'));
select test.poll('2 min');
select test.give_up('{4}');
select mend.resolve(array[test.id('4')]);
select is(test.poll(), '{}', 'a try that a person gave up on starts no task');
select test.poll('31 days');
select is_empty('select from mend.tasks', 'retention prunes those that a person closed');
select test.poll('1 hour');
select is(test.given_up(), '{1,2,3,4}', 'and still none of the rows is retried');

update outbox set gave_up_at = null where id = 1;
select test.poll();
select test.give_up('{1}');
select is(test.poll(), '{"failures_seen": 1}', 'an old row that is run again and fails is a new failure');

select test.outbox('backfill => true');
select is(array(select key from mend.dead_letters order by 1), '{2,3,4}', 'backfill adopts the rest as dead letters');
select mend.resolve(array[test.id('2')]);
select test.outbox('backfill => true');
select is(test.state('2'), 'resolved', 'but not one that a person has dealt with');

update outbox set last_error = 'never sent' where id = 9;
select mend.watch('outbox', 'outbox', failed_when => 'gave_up_at is not null or last_error is not null');
select test.poll('1 hour');
select is(test.id('9'), null, 'a wider failed_when revives nothing old');

select * from finish();
rollback;
