begin;
select no_plan();

create type with_label as enum ('pending', 'failed', 'completed', 'Canceled');
create type without_label as enum ('pending', 'failed', 'completed');
create table plain (id integer primary key, status text);
create table labelled (id integer primary key, status with_label);
create table unlabelled (id integer primary key, status without_label);
create table named (id integer primary key, status text);
select mend.attach(t, t::regclass) from unnest('{plain,labelled,unlabelled}'::text[]) as t;
select mend.attach('named', 'named', failed_status => 'cancelled');
insert into plain values (1, 'failed');
insert into labelled values (2, 'failed');
insert into unlabelled values (3, 'failed');
insert into named values (4, 'cancelled');

update plain set status = ' CANCELLED';
update labelled set status = 'Canceled';
select test.poll('5 min');
select is(test.state('1'), 'cancelled', 'an attached row that is cancelled closes its task, in any case or padding');
select is(test.state('2'), 'cancelled', 'also by the label of an enum');
select is(test.state('3'), 'running', 'an enum with no such label is requeued as ever');
select is(test.state('4'), 'running', 'and so is a status of that name which attach was told means failed');

select * from finish();
rollback;
