begin;
select no_plan();

select test.jobs();
select
    throws_like(
        format($$ select mend.attach('jobs', 'jobs', %s => repeat('x', 10000000)) $$, argument),
        'the size in bytes of a status or column is 10000000, past the limit of 200', 'a 10 MB ' || argument
    )
from unnest('{failed_status,retry_status,done_status,status_column,site_column}'::text[]) as argument;

select
    throws_like(
        format($$ select mend.attach('jobs', 'jobs', %s => %s) $$, a.argument, v.given),
        format(v.message, a.argument), format(v.message, a.argument)
    )
from unnest('{failed_statuses,done_statuses,touch_columns,clear_columns}'::text[]) as a (argument)
cross join (
    values
    ($$array_fill('x'::text, '{100000}')$$, 'the number of %s is 100000, past the limit of 100'),
    ($$'{{a,b},{c,d}}'$$, 'bad %s: an array of 2 dimensions')
) as v (given, message);

select throws_like(
    $$ select mend.attach('jobs', 'jobs', done_statuses => array_fill(repeat('x', 999), '{1}', '{500}')) $$,
    'the size in bytes of a status or column is 999,%', 'an array need not start at 1'
);

select * from finish();
rollback;
