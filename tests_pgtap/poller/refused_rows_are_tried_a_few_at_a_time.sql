begin;
select no_plan();

select test.outbox();
insert into outbox (id, gave_up_at) select n, mend.now() from generate_series(10, 200) as n;
select test.poll();
alter table outbox add check (gave_up_at is not null or id = 200) not valid;

create table first as select test.poll('5 min') as did;
select ok((did -> 'requeue_failed')::integer between 100 and 125, 'a poll tries only so many') from first;
select ok(did ? 'unfinished', 'and says that there are more') from first;
select ok(not test.poll() ? 'unfinished', 'the next does the rest');
select is((select gave_up_at from outbox where id = 200), null, 'a good row among them is requeued');
select is((select count(*) from mend.failures where code = '23514'), 190::bigint, 'each refusal has counted once');

select * from finish();
rollback;
