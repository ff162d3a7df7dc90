begin;
select no_plan();

select test.outbox();
select mend.set_policy('outbox', max_attempts => 3);

-- The application takes a row out of the table to run it, and puts it back when it fails.
create function pg_temp.run_and_fail() returns void
language sql as $$
    delete from outbox where id = 1;
    select test.poll();
    insert into outbox (id, gave_up_at, last_error) values (1, mend.now(), 'boom');
    select test.poll();
$$;

select test.give_up('{1}');
select test.poll();
select test.poll('1 hour');
select pg_temp.run_and_fail();
select is((test.task('1')).attempt, 2, 'its second failure is its second attempt');
select test.poll('1 hour');
select pg_temp.run_and_fail();
select is((select reason from mend.dead_letters where key = '1'), 'exhausted', 'and its third reaches a person');

select test.give_up('{2}');
select test.poll();
create table aside as select * from outbox where id = 2;
delete from outbox where id = 2;
select test.poll();
insert into outbox select * from aside;
select test.poll();
select results_eq(
    $$ select state, attempt from test.task('2') $$, $$ values ('waiting', 1) $$,
    'a row that was only away while it waited has spent no more'
);

select * from finish();
rollback;
