begin;
select no_plan();

create function pg_temp.is_held() returns boolean language sql as $$
    select exists (select from mend.health() where name = 'stalled' and detail ~ 'No worker has taken');
$$;

select test.jobs();
create function retry(key text) returns void language sql as $$
    update jobs set status = 'pending' where id = key::integer;
$$;
select mend.watch(
    'jobs', 'jobs', failed_when => $$status = 'failed'$$, done_when => $$status = 'done'$$, retry_function => 'retry'
);
update jobs set status = 'failed' where id = 1;
select test.poll(), test.poll('3 min'), test.poll('1 hour');
select ok(pg_temp.is_held(), 'a retry_function whose row nobody takes is reported');
select test.poll('40 hours');
select is(test.status(1), 'pending', 'and not undone');

update jobs set status = 'failed' where id = 2;
select test.poll(), test.poll('3 min');
select is(test.status(2), 'failed', 'further rows wait');
select mend.watch('jobs', 'jobs');
select test.poll();
select is(test.status(2), 'pending', 'until the table is registered again');
select test.poll('1 hour');
select ok(pg_temp.is_held(), 'which gives it another hour');
update jobs set locked_by = 'late' where id = 1;
select test.poll();
select ok(not pg_temp.is_held(), 'a worker that comes late ends the trial');
select mend.detach('jobs');

select test.outbox($$ running_since => 'case when kind is null then started_at end', stuck_after => '10 min' $$);
select mend.watch('outbox', 'outbox', retry_set => 'gave_up_at = null, started_at = null');
update outbox set started_at = mend.now() where id = 3;
select test.poll('11 min');
select test.give_up('{4,5}');
select test.poll(), test.poll('3 min');
alter table outbox add constraint only_forward check (id <> 4 or gave_up_at is null);
select test.poll('36 hours'), test.poll('1 min'), test.poll('2 hours');
select is(test.given_up(), '{5}', 'a row that the table will not have set back keeps no other from it');
select alike(
    (select message from mend.dead_letters where key = '4' and reason = 'not_taken'),
    'no worker took the requeued row, and it could not be set back: %only_forward%', 'and its dead letter says so'
);
select isnt((select started_at from outbox where id = 3), null, 'a stuck row is set back too');
select is((test.task('3')).failures, 2, 'and does not count as stuck again');
select is_empty('select from mend._trial_row', 'none of them stays on trial');

select mend.detach('outbox');
create table brief (id integer primary key, status text);
select mend.attach('brief', 'brief'), mend.set_policy('brief', max_age => '2 hours');
insert into brief values (1, 'failed');
select test.poll('3 min'), test.poll('3 hours');
select is((select reason from mend.dead_letters where queue = 'brief'), 'stale', 'a task may outlive max_age on trial');
select test.poll('33 hours'), test.poll('1 min');
select is((select status from brief), 'failed', 'and its row is set back all the same');
select is((select reason from mend.dead_letters where queue = 'brief'), 'not_taken', 'which it then says');

select * from finish();
rollback;
