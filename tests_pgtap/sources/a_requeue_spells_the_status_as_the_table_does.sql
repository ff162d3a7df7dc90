begin;
select no_plan();

create table shouted (id integer primary key, status text);
create table titled (id integer primary key, status text default 'Pending');
create table mixed (id integer primary key, status text, touched_at timestamp);
select mend.attach('shouted', 'shouted'), mend.attach('titled', 'titled');
select mend.attach('mixed', 'mixed', touch_columns => '{touched_at}');
insert into shouted values (1, 'FAILED'), (2, 'COMPLETED');
insert into titled values (1, 'failed');
insert into mixed values (1, 'FAILED'), (2, 'pending');

set local timezone = 'Asia/Tokyo';
select test.poll('2 min');
select results_eq(
    'select s.status, t.status, m.status from shouted s join titled t using (id) join mixed m using (id)',
    $$ values ('PENDING', 'Pending', 'pending') $$, 'in the spelling of its rows, or of its default'
);
select is((select max(touched_at) from mixed), mend.now() at time zone 'UTC', 'and touched in UTC from any zone');

set local session_replication_role = replica;
update shouted set status = 'FAILED' where id = 2;
reset session_replication_role;
select is(test.poll(), '{"failures_seen": 1}', 'a write that fired no trigger is seen at the next poll');
delete from titled;
select is(test.poll(), '{"closed_as_deleted": 1}', 'and so is a row that its worker deleted');

select * from finish();
rollback;
