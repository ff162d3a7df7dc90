begin;
select no_plan();

select test.outbox(), mend.detach('outbox');
update outbox set kind = 'mail ' || id, tenant = 'tenant ' || id;
create unique index on outbox (kind);
select test.give_up('{1,2}'), test.advance('10 min');
select test.outbox();
select test.give_up('{3}');
select test.poll('1 s');
select mend.cancel(test.id('3'));

select test.outbox($$ key_from => 'kind' $$);
select is(test.poll('5 min'), '{}', 'old and cancelled failures are recognized under another key');
select test.outbox($$ key_from => 'id' $$);
select is(test.poll('5 min'), '{}', 'and under the first again');

select test.give_up('{4}');
create table aside as select * from outbox;
truncate outbox;
alter table outbox alter column id type text;
select test.poll('1 min');
-- A block with a handler gives the rows a transaction id of their own, which is not that of the last read.
do $$
begin
    insert into outbox (id, kind, tenant, gave_up_at, last_error)
    select 'job-' || id, kind, case when id = 2 then 'renamed' else tenant end, gave_up_at, last_error from aside;
exception when others then
    raise;
end;
$$;
select test.poll('1 min');
select test.poll('5 min');
select is(
    array(select id from outbox where gave_up_at is not null order by id), '{job-1,job-2,job-3,job-4}',
    'a migration that empties the table on the way requeues nothing'
);
select results_eq(
    $$ select key, reason from mend.dead_letters order by key $$,
    $$ values ('job-2', 'uncertain'), ('job-4', 'uncertain') $$, 'a person hears of the rows that match no known one'
);

update outbox set gave_up_at = mend.now(), last_error = 'boom' where id = 'job-5';
select test.poll();
select is(test.state('job-5'), 'waiting', 'a failure after the migration is retried');

select * from finish();
rollback;
