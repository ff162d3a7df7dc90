begin;
select no_plan();

create function pg_temp.state_after(queue text, failures integer) returns text
language sql as $$
    select mend.enqueue(queue) from generate_series(1, failures);
    select count(*)
    from (select array_agg(task_id) as ids, array_agg(token) as tokens from mend.claim(queue, failures)) as c
    cross join mend.fail_many(c.ids, c.tokens, array_fill('HTTP 503'::text, array[failures]));
    select b.state from mend.breakers as b where b.name = queue;
$$;

select test.queue(name), mend.set_breaker(name, failures => 1500, min_calls => 1000000)
from unnest('{batch,edge}'::text[]) as name;
select is(pg_temp.state_after('batch', 3000), 'open', '3,000 failures in one batch reach a threshold of 1,500');
select is(pg_temp.state_after('edge', 1499), 'closed', '1,499 do not');
select is(pg_temp.state_after('edge', 1), 'open', 'until there is one more');

select * from finish();
rollback;
