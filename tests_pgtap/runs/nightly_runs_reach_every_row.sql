-- Rows that stay in the source, and a budget for a third of them.
begin;
select no_plan();

create function night() returns text[] language plpgsql as $$
declare
    run constant bigint := mend.start_run('stories', item_cost => 1);
    item mend.claimed;
    keys text[];
begin
    loop
        select * into item from mend.next_items(run);
        exit when not found;
        perform test.advance('1 min'), mend.complete(item.task_id, item.token);
        keys := keys || item.key;
    end loop;
    perform mend.finish_run(run), test.advance(interval '24 hours' - interval '1 min' * coalesce(cardinality(keys), 0));
    return keys;
end;
$$;

select test.stories(30), mend.set_budget('stories', 10, '20 hours');
create table nights as select n, night() as keys from generate_series(1, 12) as n;
select is((select count(*) from nights where cardinality(keys) = 10), 12::bigint, 'a 20-hour cap is free every night');
select results_eq(
    'select count(*) from nights, unnest(keys) as k group by k', 'select 4::bigint from generate_series(1, 30)',
    'each row is handed out equally often'
);

select night(), mend.unset_budget('stories'), mend.start_run('stories');
select is(test.items(2), '{11,12}', 'those whose cooldown began earliest go first');
delete from stories where id between 13 and 29;
select is(test.items(2), '{30,1}', 'but for those that have left meanwhile');
select mend.finish_run(test.run());
select is_empty('select from mend._cooled_row', 'a finished run keeps no list');

select mend.create_sweep('stories', 'unsummarized', order_column => 'id'), test.advance('1 day');
select test.complete(k) from unnest(test.items(4, mend.start_run('stories'))) as k;
select test.advance('1 day');
select is(test.items(3, mend.start_run('stories')), '{1,2,3}', 'an order that was asked for is kept');

select * from finish();
rollback;
