begin;
select no_plan();

select test.queue('q'), mend.set_limit('q', per => ' Org', concurrency => 2);
select count(mend.enqueue('q', key => 'big' || n, org => 'big')) from generate_series(1, 300) as n;
select mend.enqueue('q', key => 'small', org => 'small');
select is(test.claim('q', 3), '{big1,big2,small}', 'one org''s backlog does not starve another');
select is((test.task('big3')).run_at, mend.now(), 'a blocked task is still shown as due');
select test.complete('big2');
select is(test.claim('q'), '{big3}', 'and keeps its place');
select mend.set_limit('q', name => 'all', concurrency => 6);
select mend.unset_limit('q', name => 'q');
select is(cardinality(test.claim('q')), 3, 'blocked tasks go on under what limits are left');

select test.queue('a'), test.queue('b');
select mend.set_limit('a', 'charge', 'stripe', concurrency => 1), mend.set_limit('b', name => 'stripe');
select mend.enqueue('a', key => 'x'), mend.enqueue('a', key => 'y'), mend.enqueue('b', key => 'z');
select is(test.claim('a'), '{x,y}', 'a step''s limit does not hold the claim');
select is(test.begin_step('x', 'charge') || test.begin_step('x', 'charge'), 'runrun', 'asking twice is one start');
select is(test.begin_step('y', 'reserve') || test.begin_step('y', 'charge'), 'runwait', 'it holds only its own step');
select is(test.claim('a') || test.claim('b'), '{}', 'and whatever else gives its name');
select test.checkpoint('x', 'charge');
select is(test.claim('a'), '{y}', 'a checkpoint frees the slot, and the task that waited is claimed again');
select is((test.task('y')).attempt, 0, 'having spent nothing');

select test.outbox($$ kind_from => 'kind' $$), mend.set_limit('outbox', per => 'step', rate => 2, period => '1 min');
update outbox set kind = case when id < 6 then 'mail' else 'thumbnail' end;
select test.give_up('{1,2,3,4,5,6,7,8,9}');
select test.poll();
select test.poll('2 min');
select bag_eq(
    'select kind from outbox where id < 10 and gave_up_at is null', array['mail', 'mail', 'thumbnail', 'thumbnail'],
    'each kind of job can have its own'
);

select * from finish();
rollback;
