begin;
select no_plan();

-- Claims a batch, reports it, and returns how many of its failures spent an attempt.
create function pg_temp.batch(queue text, good integer, bad integer, fails_first boolean default false)
returns bigint language plpgsql as $$
declare
    ids bigint[];
    tokens bigint[];
    spent bigint;
begin
    perform mend.enqueue(queue) from generate_series(1, good + bad);
    select array_agg(c.task_id), array_agg(c.token) into ids, tokens from mend.claim(queue, good + bad) c;
    perform mend.complete_many(ids[:good], tokens[:good]) where good > 0 and not fails_first;
    select sum(o.attempt) into spent
    from mend.fail_many(ids[good + 1:], tokens[good + 1:], array_fill('HTTP 401'::text, array[bad])) o;
    perform mend.complete_many(ids[:good], tokens[:good]) where fails_first;
    return spent;
end;
$$;

select test.queue(name, max_attempts => 3) from unnest('{few,singly,first,outage}'::text[]) as name;

select is(pg_temp.batch('few', 495, 5), 5::bigint, 'five of 500 are their own failures');
select is(pg_temp.batch('few', 990, 10), 10::bigint, 'and so are ten of 1,000');
select test.advance('1 hour');
select is(
    (select min((mend.fail(c.task_id, c.token, 'HTTP 401')).attempt) from mend.claim('few', 100) as c), 2,
    'also when they are retried together'
);

select count(mend.enqueue('singly', key => 's' || n)) from generate_series(1, 500) as n;
create temporary table claimed as select * from mend.claim('singly', 500);
select count(mend.complete(task_id, token)) from claimed where substr(key, 2)::integer <= 495;
select is(
    array(select (test.fail('s' || n, 'HTTP 403')).attempt from generate_series(496, 500) as n), '{1,1,1,1,1}',
    'or reported one by one'
);

select mend.enqueue('first'), mend.enqueue('outage');
select test.work('first'), test.work('outage');
select is(pg_temp.batch('first', 495, 5, fails_first => true), 5::bigint, 'or before the successes of their batch');
select is(test.alerts(), '{}', 'none of that pages anyone');

select is(pg_temp.batch('outage', 0, 100), 0::bigint, 'a hundred after one success are a shared fault');
select is(pg_temp.batch('outage', 0, 1), 0::bigint, 'and so is the next');
select is(cardinality(test.alerts()), 1, 'which pages once');

select test.stories(300);
select mend.start_run('stories');
select test.items(1);
select test.complete('1');
select is(
    (
        select sum(o.attempt)
        from (select array_agg(task_id) as ids, array_agg(token) as tokens from mend.next_items(test.run(), 100)) as i,
            mend.fail_many(i.ids, i.tokens, array_fill('HTTP 401'::text, array[100])) as o
    ),
    0::bigint, 'a sweep''s batch is evidence too'
);
select is(test.items(), '{}', 'and stops its run');

select test.jobs();
insert into public.jobs (id) select generate_series(10, 700);
select mend.attach('jobs', 'public.jobs', error_column => 'error');
select mend.set_breaker('jobs');
update public.jobs set status = case when id > 495 then 'failed' else 'completed' end, error = 'HTTP 403'
where id <= 500;
select is((select sum(attempt) from mend._task where key ~ '^[0-9]+$'), 5::bigint, 'five rows of an update of 500');
update public.jobs set status = 'completed' where id = 501;
update public.jobs set status = 'failed', error = 'HTTP 401' where id > 600;
select is((select sum(attempt) from mend._task where key ~ '^[0-9]+$'), 5::bigint, 'but not a hundred of a hundred');

select test.outbox();
insert into public.outbox (id) select generate_series(10, 100);
select mend.set_breaker('outbox');
update public.outbox set sent_at = mend.now() where id < 100;
select test.give_up('{100}', 'HTTP 403');
select test.poll();
select is((select state from mend.breakers where name = 'outbox'), 'closed', 'one watched row opens no breaker');

select * from finish();
rollback;
