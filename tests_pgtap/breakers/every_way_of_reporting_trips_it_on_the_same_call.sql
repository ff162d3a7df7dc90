-- A closed breaker's calls are counted by fast paths. A second breaker, on a step that no task has, turns those off.
begin;
select no_plan();
select setseed(0.25);
select count(mend._cached_error(m, null, null, null, null))
from unnest('{HTTP 503,boom}'::text[]) as m, generate_series(1, 400);

-- Reports a seeded run of outcomes, and returns the counts and the circuits after each. All that is then rolled back.
create function pg_temp.play(setup text, seed float8, way text) returns setof text language plpgsql as $$
declare
    draws float8[];
    errors text[];
    ids bigint[];
    tokens bigint[];
begin
    perform setseed(seed);
    draws := array(select random() from generate_series(1, 120));
    execute 'select ' || setup;
    perform mend.set_breaker('q', 'unused') where way = 'general';
    perform mend.set_breaker('q', open_for => '10 s');
    perform mend.set_policy('q', delay => '1 hour'), mend.set_retention('q', '1 second');
    for i in 1 .. 40 loop
        perform mend.enqueue('q', org => coalesce(q.org, ('{a,b,c}'::text[])[(4 * draws[i + 40 * k])::integer]))
        from mend._queue q, generate_series(1, 1 + (i % 4 = 0)::integer) k where q.name = 'q';
        select array_agg(c.task_id), array_agg(c.token) into ids, tokens
        -- Probes that are reported together earn their credit at another time than one by one.
        from mend.claim('q', case when exists (select from mend._circuit) then 1 else 2 end) c;
        errors := array_fill(case when i % 3 = 0 then 'boom' else 'HTTP 503' end, array[coalesce(cardinality(ids), 0)]);
        if ids is null then
            null;
        elsif draws[i] < 0.55 then
            perform mend.complete_many(ids, tokens) where way in ('general', 'batch');
            perform mend.exchange('q', 0, done_ids => ids, done_tokens => tokens) where way = 'exchange';
            perform mend.complete(u.id, u.token) from unnest(ids, tokens) u (id, token) where way = 'single';
        elsif way = 'exchange' then
            perform mend.exchange('q', 0, failed_ids => ids, failed_tokens => tokens, messages => errors);
        else
            perform mend.fail_many(ids, tokens, errors);
        end if;
        return next concat(
            array(
                select (c.partition_key, sum(c.successes), sum(c.failures))::text from mend._call_count c
                where c.counter_id > 0 group by c.partition_key order by c.partition_key),
            ' circuits: ', array(select (c.org, c.opened_at, c.credit)::text from mend._circuit c order by c.org));
        perform case when i % 10 = 0 then test.poll('4 s')::text else test.advance('4 s')::text end;
    end loop;
    raise sqlstate 'UNDO0';
exception when sqlstate 'UNDO0' then
    return;
end;
$$;

create temporary table runs as
select s.setup, n, way, array(select pg_temp.play(s.setup, n / 10.0, way)) as states
from (
    select
        format(
            $$mend.create_queue('q', org => %L), mend.set_breaker('q', failures => 3, min_calls => 8 %s)$$,
            v.org, v.more
        ) as setup
    from (values (null, ''), ('a', ''), ('a', $$, name => 'shared'$$), (null, $$, per => 'org'$$)) as v (org, more)
) as s
cross join generate_series(1, 3) as n
cross join unnest('{general,batch,single,exchange}'::text[]) as way;

select is(r.states, b.states, format('%s agrees with the general path, in run %s after %s', r.way, r.n, r.setup))
from runs as r inner join runs as b on r.setup = b.setup and r.n = b.n
where b.way = 'general' and r.way <> 'general';
select ok(bool_or(state not like '%circuits: {}'), 'a circuit opened after ' || setup)
from runs, unnest(states) as state
group by setup;

select * from finish();
rollback;
