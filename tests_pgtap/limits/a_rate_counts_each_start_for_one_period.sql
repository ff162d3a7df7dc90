begin;
select no_plan();

select test.queue('q'), mend.set_limit('q', rate => 5, period => '1 min');
select count(mend.enqueue('q')) from generate_series(1, 20);
create function pg_temp.claims(later interval, max_tasks integer default 100) returns integer language sql as $$
    select test.advance(later);
    select cardinality(test.claim('q', max_tasks));
$$;

select is(pg_temp.claims('0', 3), 3, 'three start');
select is(pg_temp.claims('20 s'), 2, 'and the other two of the five');
select is(
    (select detail from mend.explain((select max(task_id) from mend.tasks)) where event = 'held'),
    'limit: q allows 5 starts in 00:01:00. The next may start in 00:00:40.', 'explain says when the next may'
);
select is(pg_temp.claims('39.999 s'), 0, 'a start counts for the whole period');
select is(pg_temp.claims('1 ms'), 3, 'and not a moment longer');
select is(pg_temp.claims('20 s'), 2, 'each from its own time');
select is(pg_temp.claims('3 min'), 5, 'all of the rate may start at once, and no more is saved up');

select throws_ok('select mend.set_limit(' || arguments || ')', '22023', message, message)
from (
    values
    ($$'q', rate => 0$$, $$bad rate: '0'$$),
    ($$'q', per => 'tenant'$$, $$bad per: 'tenant'$$),
    ($$'q', concurrency => -1$$, $$bad concurrency: '-1'$$),
    ($$'q', reset => '{rate}'$$, 'bad concurrency: NULL')
) as t (arguments, message);

select * from finish();
rollback;
