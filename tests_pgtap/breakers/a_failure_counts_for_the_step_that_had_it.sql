-- A step's breaker counts that step's outcomes, whatever ran beside it or after it.
begin;
select no_plan();

create function pg_temp.error(key text, step text, error text) returns void
language sql as $$ select mend.report_step(test.id(key), test.token(test.id(key)), step, error => error) $$;

-- Three running tasks, and a breaker on each of the steps a and b, which two failures in a row open.
create function pg_temp.busy(queue text) returns void
language sql as $$
    select test.queue(queue);
    select mend.set_breaker(queue, step => s, failures => 2) from unnest('{a,b}'::text[]) as s;
    select mend.enqueue(queue, key => queue || n) from generate_series(1, 3) as n;
    select test.claim(queue);
$$;

create function pg_temp.open(queue text) returns text[]
language sql as $$
    select array(select b.name from mend.breakers as b where b.name like queue || '/%' and b.state::text = 'open');
$$;

select pg_temp.busy('repeat');
select mend.fail(test.id(k), test.token(test.id(k)), 'HTTP 503', step => 'a#2')
from unnest('{repeat1,repeat2}'::text[]) as k;
select is(pg_temp.open('repeat'), '{repeat/a}', 'a repeat counts under its base name');

select pg_temp.busy('both');
select
    test.begin_step(k, 'a'), test.begin_step(k, 'b'), pg_temp.error(k, 'a', 'OSError: HTTP 503'),
    pg_temp.error(k, 'b', 'TimeoutError: the step was cancelled'), test.fail(k, 'HTTP 503')
from unnest('{both1,both2}'::text[]) as k;
select is(pg_temp.open('both'), '{both/a}', 'of two steps with errors, the one whose error failed the task counts');

select pg_temp.busy('saved');
select
    test.begin_step(k, 'a#2'), pg_temp.error(k, 'a#2', 'HTTP 503'), test.begin_step(k, 'b'), test.checkpoint(k, 'b'),
    test.fail(k, 'HTTP 503')
from unnest('{saved1,saved2}'::text[]) as k;
select is(pg_temp.open('saved'), '{saved/a}', 'so does a step that failed before another was saved');

select pg_temp.busy('other');
select
    test.begin_step(k, 'a'), pg_temp.error(k, 'a', 'HTTP 503'), test.begin_step(k, 'b'), test.checkpoint(k, 'b'),
    test.fail(k, 'a bug')
from unnest('{other1,other2}'::text[]) as k;
select is(pg_temp.open('other'), '{}', 'but not for a later failure of another kind');

select pg_temp.busy('caught'), test.begin_step('caught1', 'a');
select test.fail('caught1', 'HTTP 503');
select test.begin_step('caught2', 'a'), pg_temp.error('caught2', 'a', 'HTTP 503'), test.complete('caught2');
select test.begin_step('caught3', 'a'), test.fail('caught3', 'HTTP 503');
select is(pg_temp.open('caught'), '{caught/a}', 'an error that the handler catches is no success of its step');

select * from finish();
rollback;
