-- An `unknown` error is a bug only if it stays with its tasks while others succeed.
begin;
select no_plan();

-- Twenty minutes of work, in which the keys that match `failing` fail.
create function pg_temp.work(queue text, failing text, error text) returns void language plpgsql as $$
declare
    key text;
begin
    for tick in 1..60 loop
        foreach key in array test.claim(queue, 10) loop
            if key like failing then
                perform test.fail(key, error);
            else
                perform test.complete(key);
            end if;
        end loop;
        perform test.advance('20 s');
    end loop;
end;
$$;
create function pg_temp.states(name text) returns jsonb language sql as $$
    select jsonb_object_agg(state, n) from (select state, count(*) n from mend.tasks where queue = name group by 1) s;
$$;

select mend.create_queue(q), mend.set_breaker(q) from unnest('{bugs,strange,known}'::text[]) as q;
select count(mend.enqueue(q, key => concat(q, case when n <= 10 then ' bad ' else ' good ' end, n)))
from unnest('{bugs,strange,known}'::text[]) as q, generate_series(1, 15) as n;

select pg_temp.work('bugs', '% bad %', 'KeyError: customer');
select is(pg_temp.states('bugs'), '{"dead": 10, "succeeded": 5}', 'buggy tasks die, and those behind are served');
select is((select count(*) from mend.incidents), 1::bigint, 'in one incident');

select pg_temp.work('strange', '%', 'KeyError: customer');
select is(pg_temp.states('strange'), '{"waiting": 15}', 'the same error with no success may be an outage');
select pg_temp.work('strange', '', null);
select is(pg_temp.states('strange'), '{"succeeded": 15}', 'and all recover when it ends');

select pg_temp.work('known', '% bad %', 'HTTP 503');
select is(pg_temp.states('known') -> 'dead', null, 'an error that names an outage is not taken for a bug');

select * from finish();
rollback;
