begin;
select no_plan();

select test.outbox($$ org_from => 'tenant' $$), test.jobs();
select mend.attach('jobs', 'jobs', org_column => 'owner');
update outbox set tenant = 'a';
update jobs set owner = 'a';
select test.give_up('{1}');
update jobs set status = 'failed' where id = 1;
select test.poll();

update outbox set tenant = 'b';
update jobs set owner = 'b';
select test.poll();
select test.poll();
select results_eq(
    'select queue, org, state from mend.tasks order by 1, 2',
    $$ values ('jobs', 'a', 'cancelled'), ('jobs', 'b', 'waiting'),
        ('outbox', 'a', 'cancelled'), ('outbox', 'b', 'waiting') $$,
    'the task of the former org closes, and the failure is the new one''s'
);

select * from finish();
rollback;
