begin;
select no_plan();

select test.outbox($$ deleted_means => ' Done' $$);
select test.give_up('{1,2,3}');
select test.give_up('{4,5,6}', 'HTTP 404');
select test.poll();

update outbox set is_cancelled = true where id in (1, 4);
delete from outbox where id in (2, 5);
update outbox set sent_at = now() where id = 6;
select test.poll();
select is(
    array(select test.state(n::text) from generate_series(1, 6) as n),
    '{cancelled,cancelled,waiting,cancelled,dead,succeeded}', 'cancelled, deleted and finished by hand'
);
select alike((select note from mend.dead_letters), 'Its row is gone%', 'a dead letter says that its row is gone');
select is(test.poll(), '{}', 'once');

select test.poll('2 min');
delete from outbox where id = 3;
select is(test.poll(), '{"closed_as_done": 1}', 'a row that vanishes after it was requeued has succeeded');

insert into outbox (id, gave_up_at, last_error) values (5, mend.now(), 'timed out');
select test.poll();
select results_eq(
    $$ select state, failures from mend.tasks where key = '5' order by task_id $$,
    $$ values ('cancelled', 1), ('waiting', 1) $$, 'a new row with the key of one that is gone starts afresh'
);

update outbox set gave_up_at = null where id = 5;
select is(test.poll(), '{"awaiting_outcome": 1}', 'a row that someone else requeued is awaited');
select test.poll('59 min');
select ok((select ok from mend.health() where name = 'overdue'), 'for an hour');
select test.poll('1 min');
select alike(
    (select detail from mend.health() where name = 'overdue' and not ok), 'outbox has 1 rows that were requeued%',
    'after which health names it'
);

select test.give_up('{7}');
select mend.report_failure('outbox', '7', 'slow down', http_status => 429);
select test.poll();
select is((test.task('7')).failures, 1, 'a failure that is also reported counts once');

select * from finish();
rollback;
