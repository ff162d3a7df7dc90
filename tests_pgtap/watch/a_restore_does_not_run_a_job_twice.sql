begin;
select no_plan();

select test.outbox(), mend.detach('outbox');
select test.give_up('{1,2}'), test.advance('10 min');
select test.outbox($$ failed_since => 'gave_up_at' $$);
select test.give_up('{3}');
create table backup as select * from outbox;

-- Someone runs the second old failure again, and pg_mend's retry of the new one succeeds.
update outbox set gave_up_at = null where id = 2;
select test.poll();
select test.poll('5 min');
update outbox set sent_at = mend.now() where id = 3;
select test.poll();
select is(test.state('3'), 'succeeded', 'the new failure was mended');

delete from outbox;
insert into outbox select * from backup;
select test.poll('1 min');
select test.poll('5 min');
select is(test.given_up(), '{1,2,3}', 'no restored row is requeued');
select results_eq(
    $$ select key, reason from mend.dead_letters order by key $$,
    $$ values ('2', 'uncertain'), ('3', 'uncertain') $$, 'a person hears of those that the restore set back'
);

select * from finish();
rollback;
