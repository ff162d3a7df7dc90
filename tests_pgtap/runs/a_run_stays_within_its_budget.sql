-- Reserving, charging and stopping.
begin;
select no_plan();

select test.stories(20), mend.start_run('stories', 'prod', budget => 0.30, item_cost => 0.10);
select is(test.items(), '{1,2,3}', 'exactly as many as the budget can reserve');
select test.complete('1', 0.05), test.fail('2', cost => 0.05);
select is(test.items(), '{4}', 'a cost below the reservation frees budget');
select test.complete('3');
select results_eq(
    'select status, succeeded, failed, skipped_budget, cost, stop_reason from mend.finish_run(test.run())',
    $$ values ('partial_success', 2::bigint, 1::bigint, 16::bigint, 0.20, 'budget') $$,
    'the rows left over count as skipped'
);
select results_eq(
    $$ select state, attempt from test.task('4') $$,
    $$ values ('waiting', 0) $$, 'an item never started is released'
);

select mend.set_budget('stories', 0.50, '1 day');
select mend.start_run('stories', item_cost => 0.10), mend.start_run('stories', item_cost => 0.10);
select is(
    test.items(2, test.run() - 1) || test.items(), '{5,6,7}',
    'a period''s budget holds across runs, past and present'
);
select test.advance('1 hour'), mend.start_run('stories', item_cost => 0.10);
select is(test.items(), '{}', 'a crash does not give back what it reserved');
select is((select status from mend.finish_run(test.run())), 'success', 'reaching the cap is no failure');
select test.advance('23 hours'), mend.start_run('stories', item_cost => 0.10);
select is(cardinality(test.items()), 2, 'spending leaves the period as it ages');
select mend.unset_budget('stories');
select is(cardinality(test.items(5)), 5, 'and the budget can be removed');

delete from stories where id <> 20;
insert into stories (id) values (21), (22);
select mend.start_run('stories', budget => 1, item_cost => 1), test.items(1);
select is(
    (select skipped_budget from mend.run_stats where run_id = test.run()), 2::bigint,
    'a budget used up exactly counts the rest'
);
select
    test.complete('20', 0),
    test.items(1),
    test.complete('21', 0),
    test.items(1),
    test.complete('22', 0),
    test.items(1);
select is(
    (select skipped_budget from mend.finish_run(test.run())), 0::bigint,
    'but not those that it could pay for after all'
);

select throws_ok($$ select mend.start_run('stories', budget => 'NaN') $$, '22023', null, 'a budget is a number');
select throws_ok($$ select mend.create_queue('q'), mend.set_budget('q', 1, '1 day') $$, 'MN003', null, 'for a sweep');

select * from finish();
rollback;
