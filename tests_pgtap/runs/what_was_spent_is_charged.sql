-- However an attempt ends.
begin;
select no_plan();

select test.stories(40), mend.set_budget('stories', 5, '1 day'), mend.start_run('stories', item_cost => 1);
select mend.defer(task_id, token, '1 hour', cost => 1) from mend.next_items(test.run(), 3);
select results_eq(
    'select succeeded, failed, cost from mend.run_stats', 'values (0::bigint, 0::bigint, 3.0)',
    'a deferred item is charged, and is neither a success nor a failure'
);
select mend.defer(task_id, token, '1 hour') from mend.next_items(test.run(), 1);
select is((select cost from mend.run_stats), 3.0, 'with no cost given it is free');

select test.items(1);
select mend.cancel(test.id('5'));
select is((select cost from mend.run_stats), 4.0, 'one that is cancelled while out keeps its reservation');
select mend.add_cost(test.run(), 1);
select is(test.items(run => mend.start_run('stories', item_cost => 1)), '{}', 'all of it counts toward the cap');
select throws_ok('select mend.add_cost(test.run(), -1)', '22023', null, 'nothing can be taken back');
select throws_ok('select mend.add_cost(test.run(), null)', '22023', null, 'a cost is a number');

select mend.start_run('stories', item_cost => 2), mend.add_cost(test.run(), 1.5, lease_lost => true);
select is((mend._run_for(test.run(), true)).cost, 0.0, 'a lost item that cost less than item_cost adds nothing');
select mend.add_cost(test.run(), 2.5, lease_lost => true);
select is((mend._run_for(test.run(), true)).cost, 0.5, 'and a dearer one adds the excess');

select * from finish();
rollback;
