-- A limit that is new or changed counts the work that began before it.
begin;
select no_plan();

-- A queue of 20 tasks, of which the first `started` are running. Orgs a and b take turns.
create function pg_temp.busy(queue text, started integer) returns void
language sql as $$
    select test.queue(queue);
    select mend.enqueue(queue, key => queue || n, org => case n % 2 when 1 then 'a' else 'b' end)
    from generate_series(1, 20) as n;
    select test.claim(queue, started) where started > 0;
$$;

select pg_temp.busy('new', 3), mend.set_limit('new', concurrency => 2);
select is(test.claim('new'), '{}', 'three are running under a new limit of two');
select test.complete('new1');
select is(test.claim('new'), '{}', 'so the end of one frees nothing');
select test.complete('new2'), test.poll();
select is(test.claim('new'), '{new4}', 'and the end of another frees one slot');

select mend.set_limit('new', per => 'org');
select is(test.claim('new'), '{new5,new6}', 'divided by org, each counts its own');
select mend.enqueue('new', key => 'no org');
select is(test.claim('new'), '{no org}', 'and a task with no org does not count theirs');
select mend.set_limit('new', concurrency => 6, reset => '{per}');
select is(test.claim('new'), '{new7}', 'joined again, it counts them all');

select pg_temp.busy('org', 4), mend.set_limit('org', concurrency => 3, org => 'a');
select is((select count(*) from mend.claim('org', 99) where org = 'a'), 1::bigint, 'an org''s limit counts that org');

select pg_temp.busy('x', 2), pg_temp.busy('y', 2);
select mend.set_limit('x', name => 'api', concurrency => 5), mend.set_limit('y', name => 'api');
select is(test.claim('x') || test.claim('y'), '{x3}', 'a queue brings its work to a limit that it joins');

select pg_temp.busy('step', 4), test.begin_step('step1', 'send'), test.begin_step('step2', 'send#2');
select test.begin_step('step3', 'load'), mend.set_limit('step', step => 'send', concurrency => 2);
select is(test.begin_step('step4', 'send'), 'wait', 'a step''s limit counts the tasks in that step');
select test.checkpoint('step1', 'send');
select is(test.begin_step('step3', 'send'), 'run', 'until they have saved it');

select pg_temp.busy('rate', 2), test.advance('2 min'), test.claim('rate', 3), test.advance('20 s');
select mend.set_limit('rate', rate => 4, period => '1 min');
select is(test.claim('rate'), '{rate6}', 'a new rate counts the running tasks that started in its period');
select mend.set_limit('rate', rate => 5);
select is(test.claim('rate'), '{rate7}', 'and counts none twice when it is changed');
select test.advance('40 s');
select is(cardinality(test.claim('rate')), 3, 'each start leaves the period in its own time');
select mend.set_limit('rate', concurrency => 11), test.advance('1 min');
select is(cardinality(test.claim('rate')), 1, 'a concurrency that is added to a rate counts what is running');

select pg_temp.busy('done', 0), mend.set_limit('done', rate => 4, period => '1 min'), test.work('done');
select mend.set_limit('done', per => 'org');
select is(cardinality(test.claim('done')), 4, 'a rate that is divided remembers the work that has succeeded');
select mend.pause('done'), test.poll('2 min'), mend.resume('done');
select is(cardinality(test.claim('done')), 8, 'and a pause saves up no starts');

select test.jobs();
select mend.attach('jobs', 'jobs');
update jobs set status = 'failed' where id <= 3;
select test.poll('3 min'), mend.set_limit('jobs', concurrency => 4);
update jobs set status = 'failed' where id > 3;
select is(test.poll('3 min') -> 'requeued', '1', 'requeued rows count');
select mend.detach('jobs'), test.queue('heir'), mend.set_limit('heir', name => 'table', concurrency => 1);
select mend.set_limit('jobs', name => 'table'), mend.enqueue('heir', key => 'heir'), test.poll();
select is(test.claim('heir'), '{heir}', 'unless their table has been detached');

select test.stories(9), mend.start_run('stories'), test.items(2), mend.set_limit('stories', concurrency => 3);
select is(test.items(), '{3}', 'a sweep''s items count');

-- A claim that commits after set_limit has read the tasks leaves them running with no slot.
select pg_temp.busy('race', 2), mend.set_limit('race', concurrency => 3);
update mend._limit_usage set task_ids = '{}', steps = '{}';
select test.poll();
select is(test.claim('race'), '{race3}', 'the next poll counts those');

select * from finish();
rollback;
