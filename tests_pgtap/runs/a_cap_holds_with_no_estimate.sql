-- With no item_cost, for runs under way, and for several at once.
begin;
select no_plan();

-- A run that asks for 50 items at a time. `price` is an expression in n, the item's number. Returns the batch sizes.
create function spend(budget numeric, price text, is_late boolean default false) returns integer[]
language plpgsql as $$
declare
    run constant bigint := mend.start_run('stories', budget => budget);
    keys text[];
    key text;
    cost numeric;
    n integer := 0;
    sizes integer[];
begin
    loop
        keys := test.items(50);
        exit when keys = '{}';
        sizes := sizes || cardinality(keys);
        foreach key in array keys loop
            n := n + 1;
            execute format('select %s from (select $1) s (n)', price) into cost using n;
            perform test.complete(key, case when not is_late then cost end);
            perform mend.add_cost(run, cost / 4) from generate_series(1, 4) where is_late;
        end loop;
    end loop;
    perform mend.finish_run(run), test.advance('1 day');
    return sizes;
end;
$$;

create view last_run as select status, cost, stop_reason from mend.run_stats where run_id = test.run();

select test.stories(60);
select is(spend(null, 'null'), '{50,10}', 'with no cap, batches are whole');
select is(spend(1, '0'), array_fill(1, '{60}'), 'under a cap, items that cost nothing go one at a time, to the end');
select is(spend(20, '1'), '{1,2,4,7,3,2,1}', 'batches grow as costs are seen, and shrink near the cap');
select results_eq('table last_run', $$ values ('success', 20.0, 'budget') $$, 'which is met exactly');
select spend(1, 'case when n <= 20 then 0 else 0.5 end');
select is((select cost from last_run), 1.0, 'free items say nothing of the rest');
select spend(2, 'case when n = 1 then 0.001 else 0.5 end');
select is((select cost from last_run), 1.501, 'nor does one cheap item');
select spend(10, '0.01 * n');
select ok((select cost between 9.5 and 10 from last_run), 'costs that grow stay within the cap');
select spend(5, '1', is_late => true);
select is((select cost from last_run), 5.0, 'so do costs that add_cost reports in pieces');

select is(spend(1, '3'), '{1}', 'one item may cost more than the whole cap');
select results_eq('table last_run', $$ values ('partial_success', 3.0, 'budget') $$, 'and then the run is no success');
select is(spend(1, '0.5'), '{1,1}', 'but the next run still tries');

select mend.start_run('stories', budget => 8), mend.add_cost(test.run(), 5);
select test.complete(k, 1) from unnest(test.items()) as k;
select is(cardinality(test.items()), 1, 'what was spent before the first item is not taken for its cost');
select test.advance('1 hour'), test.items();
select is((select cost from last_run), 7.0, 'a lost item is charged the estimate');
select mend.add_cost(test.run(), 1.5, lease_lost => true);
select is((select cost from last_run), 7.5, 'and later only what it cost beyond that');

select mend.drop_queue('stories', force => true), mend.create_sweep('stories', 'stories');
select mend.set_budget('stories', 1, '1 day'), mend.start_run('stories'), mend.start_run('stories');
select is(test.items(50, test.run() - 1) || test.items(), '{1}', 'runs at once share one item of unknown cost');
select is(mend.run_wait(test.run()), '50 ms', 'and wait to learn it');
select test.complete('1', 0.3);
select is(test.items() || test.items(50, test.run() - 1), '{2,3}', 'then both go by it');
select test.complete('2', 0.3), test.complete('3', 0.3), mend.start_run('stories');
select is(test.items(), '{}', 'as does a later run');
select is(mend.run_wait(test.run()), null, 'which has nothing to wait for');

select mend.unset_budget('stories'), test.advance('2 days'), mend.start_run('stories'), test.items(5);
select test.complete('4', 1);
select is(mend.should_stop_batch(test.run()), false, 'a batch with no cap goes on');
select mend.set_budget('stories', 3, '1 day');
select is(mend.should_stop_batch(test.run()), true, 'until a cap is set that the rest of it would pass');
select is(test.items(), '{}', 'and the run gets no more');

select mend.finish_run(test.run()), mend.unset_budget('stories');
select mend.start_run('stories', budget => 5, item_cost => 0.1);
select test.complete(k, 2) from unnest(test.items(1)) as k;
select is(cardinality(test.items()), 1, 'an item_cost that proves too low gives way to the costs seen');

select mend.set_budget('stories', 0, '1 day', org => 'acme'), mend.start_run('stories', org => 'globex');
select is(cardinality(test.items(9)), 9, 'one org''s cap does not slow another');

select * from finish();
rollback;
