begin;
select no_plan();

select test.outbox(), mend.detach('outbox');
select test.give_up('{1}'), test.advance('1 min');
select test.outbox($$ failed_since => 'gave_up_at' $$);
select test.give_up('{2}');
select test.poll('1 s');
select mend.cancel(test.id('2'));

create table aside as select * from outbox;
delete from outbox;
select test.poll();
insert into outbox select * from aside;
select test.poll();
select test.poll('1 hour');
select is(test.given_up(), '{1,2}', 'rows that come back with the time of an old or cancelled failure are left alone');
select test.give_up('{1,2}');
select is(test.poll(), '{"failures_seen": 2}', 'until they fail again');

select * from finish();
rollback;
