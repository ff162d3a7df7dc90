begin;
select no_plan();

create table outbox (
    id integer primary key, sent_at timestamptz, gave_up_at timestamptz, is_cancelled boolean, last_error text
) partition by range (id);
create table early partition of outbox for values from (1) to (5);
create table late partition of outbox for values from (5) to (10);
select test.outbox(), mend.detach('outbox');
select test.give_up('{1}'), test.advance('10 min');
select test.outbox();
select test.give_up('{2}', 'HTTP 404');
select test.poll('1 s');
select mend.resolve(array[test.id('2')], status => 'wontfix');

alter table outbox detach partition early;
select test.poll('1 min');
select test.poll('300 days');
select is(test.id('2'), null, 'retention has pruned the task that a person closed');

update early set gave_up_at = mend.now() - interval '200 days', last_error = 'boom' where id = 3;
alter table outbox attach partition early for values from (1) to (5);
select test.poll('1 min');
select test.poll('5 min');
select is(test.given_up(), '{1,2,3}', 'no row of the partition is requeued');
select results_eq(
    $$ select key, reason from mend.dead_letters $$, $$ values ('3', 'uncertain') $$,
    'a person hears only of the row that failed while it was away'
);

select test.give_up('{4}');
select test.poll();
select is(test.state('4'), 'waiting', 'its next failure is retried');

select * from finish();
rollback;
