begin;
select no_plan();

create view fates as
select key, state, (select d.reason from mend.dead_letters as d where d.task_id = t.task_id) as reason
from mend.tasks as t where queue = 'outbox' order by key::integer;

select test.outbox($$ deleted_means => 'lost' $$);
update outbox set kind = 'mail ' || id;
select test.give_up('{1}');
select test.poll(), test.poll('2 min');
select test.give_up('{2}');
select test.poll();
delete from outbox where id in (1, 2);
select test.poll();
select results_eq(
    'table fates', $$ values ('1', 'dead', 'row_deleted'), ('2', 'dead', 'row_deleted') $$,
    'where a deletion means lost, a requeued row and a waiting one are dead letters'
);
select isnt(test.pages(), '{}', 'and a person is told');

select mend.watch('outbox', 'outbox', deleted_means => 'resolved');
select test.give_up('{3}'), test.give_up('{4}', 'HTTP 404');
select test.poll();
delete from outbox where id in (3, 4);
select test.poll();
select is(array[test.state('3'), test.state('4')], '{resolved,resolved}', 'where it means resolved, even those close');

create function pg_temp.prune(job integer) returns text language sql as $$
    insert into outbox (id, kind, gave_up_at) values (job, 'mail ' || job, mend.now());
    select test.poll();
    delete from outbox where id = job;
    select test.poll('1 min');
    select test.state(job::text);
$$;
select mend.watch('outbox', 'outbox', reset => '{deleted_means}');
select test.give_up('{5}');
select test.poll(), test.poll('2 min');
select is(array[pg_temp.prune(11), pg_temp.prune(12)], '{cancelled,cancelled}', 'otherwise it cancels');
select test.give_up('{6}');
select test.poll(), test.poll('2 min');
select is(array[pg_temp.prune(13), pg_temp.prune(14)], '{cancelled,cancelled}', 'while other rows get their retry');
select is(pg_temp.prune(15), 'dead', 'but at the third time with no requeue between, something prunes the rows');
select is((select reason from fates where key = '15'), 'row_deleted', 'which the dead letter says');

select * from finish();
rollback;
