-- A limit counts each running call of a step, and a slot is kept until its work has reported or its lease has run out.
begin;
select no_plan();

create temp table lease (key text, task_id bigint, token bigint);

-- Claims tasks, and remembers their tokens for after the leases are lost.
create function pg_temp.claim(queue text, n integer default 9) returns text[]
language sql as $$
    with claimed as (insert into lease select key, task_id, token from mend.claim(queue, n) returning key)
    select coalesce(array_agg(key order by key), '{}') from claimed;
$$;

create function pg_temp.token(of_key text) returns bigint
language sql as $$ select max(token) from lease where key = of_key $$;

create function pg_temp.report(key text, step text, error text default null) returns text
language sql as $$ select action from mend.report_step(test.id(key), pg_temp.token(key), step, error => error) $$;

-- A queue of four tasks, of which `started` are running.
create function pg_temp.busy(queue text, started integer default 4) returns void
language sql as $$
    select test.queue(queue, '1 min');
    select mend.enqueue(queue, key => queue || n) from generate_series(1, 4) as n;
    select pg_temp.claim(queue, started);
$$;

select pg_temp.busy('one'), mend.set_limit('one', step => 'send', concurrency => 2);
select test.begin_step('one1', 'send'), test.begin_step('one1', 'send#2'), test.begin_step('one1', 'load');
select is(test.begin_step('one2', 'send'), 'wait', 'two calls in one task take two slots, beside another step');
select is(test.begin_step('one1', 'send'), 'run', 'a call that is begun again needs no second slot');
select pg_temp.report('one1', 'send', 'HTTP 503');
select is(test.begin_step('one3', 'send'), 'run', 'an error frees the slot of its call');
select is(test.begin_step('one1', 'send'), 'wait', 'which needs a new one to run again');
select is(test.begin_step('one4', 'send'), 'wait', 'the call beside it keeps its slot when the task is given back');
select is(pg_temp.report('one1', 'send#2'), 'stop', 'until it reports');
select is(pg_temp.claim('one', 1), '{one1}', 'which lets a task go on');
select is(test.begin_step('one1', 'send'), 'run', 'and take the slot');

select pg_temp.busy('rate'), mend.set_limit('rate', step => 'a', rate => 1, period => '1 min');
select test.begin_step('rate1', 'a'), test.begin_step('rate1', 'b');
select is(test.begin_step('rate1', 'a'), 'run', 'a running call is one start, whatever was begun since');

select pg_temp.busy('db'), mend.set_limit('db', step => 'write', concurrency => 1);
select mend.begin_db_step(test.id('db1'), pg_temp.token('db1'), 'write'), test.begin_step('db1', 'other');
select is(test.begin_step('db2', 'write'), 'wait', 'a db step has a slot');
select test.checkpoint('db1', 'write');
select is(test.begin_step('db3', 'write'), 'run', 'until its checkpoint');

select pg_temp.busy('late'), test.begin_step('late1', 'send'), test.begin_step('late2', 'send');
select mend.begin_db_step(test.id('late1'), pg_temp.token('late1'), 'send#2'), test.begin_step('late1', 'load');
select mend.cancel(test.id('late2')), mend.set_limit('late', step => 'send', concurrency => 3);
select is(test.begin_step('late3', 'send'), 'wait', 'a new limit counts calls side by side, and a cancelled task''s');
select pg_temp.report('late2', 'send'), test.poll();
select is(test.begin_step('late4', 'send'), 'run', 'each of them once');

-- Each way to lose a task in the middle of a step, under a limit on the queue and one on the step.
create function pg_temp.loses(queue text, how text) returns setof text
language plpgsql as $$
declare
    first constant text := queue || 1;
begin
    perform test.queue(queue, '1 hour'), mend.set_limit(queue, concurrency => 2);
    perform mend.set_limit(queue, step => 'send', concurrency => 1), mend.set_compensation(queue, 'hold', 'undo');
    perform mend.enqueue(queue, key => first, deadline => case when queue = 'deadline' then interval '1 min' end);
    perform mend.enqueue(queue, key => queue || n) from generate_series(2, 3) as n;
    perform pg_temp.claim(queue), test.checkpoint(first, 'hold'), test.begin_step(first, 'send');
    perform test.begin_step(first, 'beside');
    execute how using test.id(first), pg_temp.token(first);

    return next isnt(test.state(first), 'running', queue || ' takes the task from its worker');
    return next is(pg_temp.claim(queue), '{}', 'which keeps its slot');
    perform pg_temp.report(first, 'beside');
    return next is(pg_temp.claim(queue), '{}', 'while any of its steps runs');
    return next is(test.begin_step(queue || 2, 'send'), 'wait', 'as does that step');
    perform pg_temp.report(first, 'send');
    return next is(cardinality(pg_temp.claim(queue)), 2, 'its last report frees both');
end;
$$;
select test.queue('undo');
select pg_temp.loses('cancel', 'select mend.cancel($1)');
select pg_temp.loses('compensate', 'select mend.compensate($1)');
select pg_temp.loses('deadline', $$select test.poll('61 s')$$);
select pg_temp.loses('release', 'select mend.release(array[$1], array[$2])');
select pg_temp.loses('fail', $$select mend.fail($1, $2, 'boom')$$);
select pg_temp.loses('defer', $$select mend.defer($1, $2, '1 hour')$$);
select pg_temp.loses('decline', 'select mend.decline($1, $2)');

select pg_temp.busy('plain', 1), mend.set_limit('plain', concurrency => 1), mend.cancel(test.id('plain1'));
select test.advance('299 s');
select is(pg_temp.claim('plain'), '{}', 'a cancelled task with no steps keeps its slot');
select test.advance('1 s');
select is(pg_temp.claim('plain'), '{plain2}', 'until its lease runs out, with no poller');
select mend.cancel(test.id('plain2')), mend.release(array[test.id('plain2')], array[pg_temp.token('plain2')]);
select is(pg_temp.claim('plain'), '{plain3}', 'or its worker releases it');
select mend.cancel(test.id('plain3')), mend.complete_many(array[test.id('plain3')], array[pg_temp.token('plain3')]);
select is(pg_temp.claim('plain'), '{plain4}', 'or reports it in a batch');

select test.stories(9), mend.set_limit('stories', concurrency => 1), mend.start_run('stories'), test.items();
select mend.cancel(test.id('1'));
select is(test.items(), '{}', 'a sweep''s cancelled item keeps its slot');
select test.advance('1 hour');
select is(cardinality(test.items()), 1, 'for no longer than its lease');

select test.queue('mute'), mend.enqueue('mute', key => 'mute'), pg_temp.claim('mute');
select mend.set_limit('mute', step => 'send', concurrency => 1), test.begin_step('mute', 'send');
select is(test.begin_step('mute', 'send#2'), 'wait', 'a worker that reports no step waits for its own slot');
select test.advance('5 min'), pg_temp.claim('mute');
select is(
    array[test.begin_step('mute', 'send'), test.begin_step('mute', 'send#2'), test.begin_step('mute', 'send#3')],
    '{run,run,run}', 'for one lease, and then gets through'
);

select * from finish();
rollback;
