begin;
select no_plan();

select test.outbox(), mend.detach('outbox');
select test.give_up('{1,2}'), test.advance('10 min');
select test.outbox();
update outbox set last_error = 'timed out' where id in (1, 2);
select test.poll();
select test.poll('1 hour');

select results_eq(
    $$ select key, reason, note like '%cannot tell whether this failure is new%' from mend.dead_letters order by 1 $$,
    $$ values ('1', 'uncertain', true), ('2', 'uncertain', true) $$, 'each is a dead letter that says why'
);
select is(cardinality(test.pages()), 1, 'a person is paged');
select is(test.given_up(), '{1,2}', 'and the rows are left as they are');

select mend.redrive(array[test.id('1')]), mend.resolve(array[test.id('2')], status => 'wontfix');
select test.poll();
select is(test.given_up(), '{2}', 'a redrive requeues its row');
update outbox set sent_at = mend.now() where id = 1;
select test.poll();
select is(test.state('1'), 'succeeded', 'whose success closes the task');
select test.poll('1 hour');
select is(test.state('2'), 'wontfix', 'the one that was closed is not raised again');

-- A dead letter is closed while its last try is still running.
select test.give_up('{3}');
select test.poll();
select test.poll('5 min');
select test.poll('30 days');
select mend.resolve(array[test.id('3')]), test.advance('1 min');
select test.give_up('{3}');
select test.poll();
select is(
    (select reason from mend.dead_letters where key = '3'), 'uncertain',
    'a failure that may have come after the closing is not dropped'
);

select * from finish();
rollback;
