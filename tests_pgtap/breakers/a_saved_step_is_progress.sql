-- A slow start gathers pace from saved steps as it does from successes, and a probe that says nothing is replaced.
begin;
select no_plan();

-- A queue of 100 tasks whose breaker has opened and is ready to probe. The five that failed had saved `first_step`.
create function pg_temp.outage(queue text, first_step text default null) returns void
language plpgsql as $$
declare
    t mend.claimed;
begin
    perform test.queue(queue, '1 hour'), mend.set_breaker(queue);
    perform mend.enqueue(queue, key => queue || n) from generate_series(1, 100) n;
    for t in select * from mend.claim(queue, 5) loop
        perform test.checkpoint(t.key, first_step) where first_step is not null;
        perform test.fail(t.key, 'HTTP 503');
    end loop;
    perform test.advance('1 min');
end;
$$;

-- Claims all that may start, and has each save these steps and end in the given way. Returns how many started.
create function pg_temp.round(queue text, steps text[], ending text) returns integer
language plpgsql as $$
declare
    keys constant text[] := test.claim(queue);
    key text;
begin
    foreach key in array keys loop
        perform test.checkpoint(key, s) from unnest(steps) s;
        perform test.complete(key) where ending = 'complete';
        perform test.fail(key, 'HTTP 503') where ending = 'fail';
        perform mend.sleep(test.id(key), test.token(test.id(key)), 'trial', '14 days') where ending = 'sleep';
        perform mend.wait_for(test.id(key), test.token(test.id(key)), 'reply') where ending = 'wait';
    end loop;
    return cardinality(keys);
end;
$$;

create function pg_temp.rounds(queue text, steps text[], ending text) returns integer[]
language sql as $$
    select array_agg(pg_temp.round(queue, steps, ending)) from generate_series(1, 4);
$$;

select pg_temp.outage('sleeps');
select is(pg_temp.rounds('sleeps', '{mail}', 'sleep'), '{1,2,4,8}', 'tasks that save a step and sleep double the pace');
select pg_temp.outage('waits');
select is(pg_temp.rounds('waits', '{mail}', 'wait'), '{1,2,4,8}', 'as do those that then wait for a signal');
select pg_temp.outage('runs');
select is(pg_temp.rounds('runs', '{mail}', 'go on'), '{1,2,4,8}', 'or go on running');
select pg_temp.outage('long');
select is(pg_temp.rounds('long', '{a,b,c}', 'complete'), '{1,2,4,8}', 'a start earns once, whatever its steps');
select pg_temp.outage('idle');
select is(pg_temp.rounds('idle', '{}', 'sleep'), '{1,1,1,1}', 'a probe that only sleeps earns nothing and is replaced');

select pg_temp.outage('loads', 'load');
select is(pg_temp.rounds('loads', '{load}', 'fail'), '{1,0,0,0}', 'a step that works in the outage shows nothing');
select test.advance('59 s');
select is(test.claim('loads'), '{}', 'and does not shorten the hold');
select test.advance('1 s');
select is(pg_temp.rounds('loads', '{load,mail}', 'sleep'), '{1,2,4,8}', 'but the step after it does');

select test.queue('closed'), mend.set_breaker('closed');
select mend.enqueue('closed', key => 'closed' || n) from generate_series(1, 5) as n;
select pg_temp.round('closed', '{load}', 'fail');
select is((select state from mend.breakers where name = 'closed'), 'open', 'steps do not keep a breaker closed');

select pg_temp.outage('hangs');
select count(*) from mend.claim('hangs', 9, lease => '1 day');
select test.advance('299 s');
select is(test.claim('hangs'), '{}', 'a running probe keeps its slot');
select test.advance('1 s');
select is(cardinality(test.claim('hangs')), 1, 'but not beyond five minutes, however long its lease');

select * from finish();
rollback;
