begin;
select no_plan();

select test.outbox(), mend.detach('outbox');
select test.give_up('{1}'), test.advance('10 min');
select test.outbox();
select test.give_up('{2,3}');
select test.poll('1 s');
select mend.cancel(test.id('2'));

create table aside as select * from outbox;
truncate outbox;
insert into outbox select * from aside;
select is(test.poll(), '{}', 'a reload between two polls changes nothing');

delete from outbox;
select test.poll();
select is(test.state('3'), 'cancelled', 'a poll of the empty table cancels the task that was waiting');
insert into outbox select * from aside;
select test.poll();
select test.poll('5 min');
select is(test.given_up(), '{1,2}', 'when the rows are back, only that one is requeued');

select test.give_up('{4}');
truncate aside;
insert into aside select * from outbox;
delete from outbox;
select test.poll();
update aside set last_error = upper(last_error) where id = 1;
insert into outbox select * from aside;
select test.poll('2 days');
select test.poll('5 min');
select is(test.given_up(), '{1,2,4}', 'nothing is requeued on the strength of a reload');
select is(
    (select reason from mend.dead_letters where key = '1'), 'uncertain',
    'a person judges a row that comes back with another error'
);
select is(
    (select reason from mend.dead_letters where key = '4'), 'uncertain',
    'and one that failed at some time before it came back'
);

select * from finish();
rollback;
