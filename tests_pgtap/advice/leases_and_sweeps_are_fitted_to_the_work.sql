-- Advice on a lease that is too short and on a sweep's attempts, taken and then tried on the same work again.
begin;
select no_plan();
\ir world.psql

-- Claims what is due and finishes it after `takes`, if the lease has lasted. Returns how many that was.
create function pg_temp.work(queue text, takes interval) returns bigint
language plpgsql as $$
declare
    ids bigint[];
    tokens bigint[];
begin
    -- Tasks that have lost a lease come one to a claim.
    select array_agg(c.task_id), array_agg(c.token) into ids, tokens
    from generate_series(1, 15) n, mend.claim(queue, n) c;
    perform test.poll(takes);
    return (select count(*) from mend.complete_many(ids, tokens) c where c.state = 'succeeded');
end;
$$;

select test.queue('killed', delay => '0'), test.add('killed', 10);
select pg_temp.work('killed', '6 min'), pg_temp.work('killed', '1 s');
select is(test.findings('killed'), '{}', 'a worker that died once says nothing of the lease');
select test.add('killed', 5), pg_temp.work('killed', '4 min');
select alike(
    (select evidence from mend.advise('killed')), '%5 that succeeded used over three quarters of the lease.',
    'but successes near its end do'
);

select test.queue('long', delay => '0'), test.add('long', 10);
select is(sum(pg_temp.work('long', '6 min')), 0::numeric, 'three calls each finish no task') from generate_series(1, 3);
select is(
    test.findings('long'), '{"Tasks outlast their lease of 5 minutes. Lengthen it to 15 minutes."}',
    'so the lease is too short'
);
select test.take_advice('long'), mend.redrive(queue => 'long');
select is(pg_temp.work('long', '6 min'), 10::bigint, 'one call each now finishes them all');
select is(test.findings('long'), '{}', 'and the advice is gone');

select test.queue('own', delay => '0'), test.add('own', 10);
select count(*), test.poll('2 min') from mend.claim('own', 10, lease => '1 min');
select count(*), test.poll('2 min') from generate_series(1, 10) as n, mend.claim('own', n, lease => '1 min');
select results_eq(
    $$select statement, evidence like '%change it there.' from mend.advise('own')$$, 'values (null, true)',
    'no statement can change a lease that the worker asks for'
);

-- Five runs in which each call costs 1, and rows with an even id fail. Returns what they spent.
create function pg_temp.sweep() returns numeric
language plpgsql as $$
declare
    item mend.claimed;
    spent numeric := 0;
begin
    for day in 1 .. 5 loop
        for item in select * from mend.next_items(mend.start_run('stories'), 100) loop
            spent := spent + 1;
            if item.key::integer % 2 = 0 then
                perform mend.fail(item.task_id, item.token, 'the model returned nothing', cost => 1);
            else
                update stories set summary = 'done' where id = item.key::integer;
                perform mend.complete(item.task_id, item.token, cost => 1);
            end if;
        end loop;
        perform mend.finish_run(test.run()), test.advance('13 hours');
    end loop;
    return spent;
end;
$$;

select test.stories(20);
select is(pg_temp.sweep(), 60::numeric, 'a sweep pays five times for each bad row');
select is(
    (select evidence from mend.advise('stories')),
    '50 of 60 spent (83%) went on 10 rows that ran out of attempts. '
    'Of 10 rows that succeeded, at least 99% needed no more than 1 attempt.',
    'which is most of its money'
);
select test.take_advice('stories');
select is(test.findings('stories'), '{}', 'once taken, the advice is gone');
insert into stories (id) select generate_series(21, 40);
select is(pg_temp.sweep(), 30::numeric, 'the same rows now cost half');
select is((select count(summary) from stories), 20::bigint, 'and as many succeed');

select * from finish();
rollback;
