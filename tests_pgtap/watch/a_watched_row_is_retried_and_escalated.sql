begin;
select no_plan();

select test.outbox();
select is_empty(
    $$ select from pg_depend where refobjid = 'outbox'::regclass and deptype = 'n' $$, 'nothing depends on the table'
);

select test.give_up('{1,2}');
select is_empty('select from mend.tasks', 'a failure is unseen until a poll');
select is(test.poll(), '{"failures_seen": 2}', 'which ingests it');
select is(test.poll('119 s'), '{}', 'once');
select is(test.poll('1 s'), '{"requeued": 2}', 'and requeues it when its retry is due');
select is(test.given_up(), '{}', 'with retry_set');

update outbox set sent_at = now() where id = 2;
select test.give_up('{1}');
select is(
    test.poll(), '{"failures_seen": 1, "closed_as_done": 1}', 'a row that fails again between two polls is not missed'
);
select test.poll('4 min');
select test.give_up('{1}', 'still broken');
select test.poll();
select results_eq(
    'select key, message, reason from mend.dead_letters', $$ values ('1', 'still broken', 'exhausted') $$,
    'the third failure is a dead letter'
);
select is(test.poll('1 hour'), '{}', 'which is not counted again');

select throws_ok(
    $$ select mend.redrive(array[test.id('1')], payload => '1') $$, 'MN003', null, 'a row takes no payload'
);
select mend.redrive(queue => 'outbox');
select is(test.poll(), '{"requeued": 1}', 'a redrive requeues it');
update outbox set sent_at = now() where id = 1;
select test.poll();
select is((select state from mend.incidents), 'closed', 'and its success closes the incident');

select * from finish();
rollback;
