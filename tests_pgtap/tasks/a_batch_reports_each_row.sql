-- One lost lease does not stop a batch.
begin;
select no_plan();

select test.queue('q'), test.queue('r');
create temp table ids as select array(select mend.enqueue_many('q', '{1,2,3,4}', '{c,a,b,a}')) as ids;
select is(
    (select ids from ids), array[test.id('c'), test.id('a'), test.id('b'), test.id('a')],
    'ids come in the order given'
);
select mend.enqueue_many('r', '{5,6,7}', '{d,e,f}'), test.claim('q'), test.claim('r');

create function pg_temp.ids(keys text[]) returns bigint[] language sql as $$
    select array(select test.id(k) from unnest(keys) as k);
$$;
create function pg_temp.tokens(keys text[]) returns bigint[] language sql as $$
    select array(select test.token(i) from unnest(pg_temp.ids(keys)) as i);
$$;

select is(
    array(
        select state
        from
            mend.complete_many(
                pg_temp.ids('{d,b,a}') || -1::bigint, pg_temp.tokens('{d,c,a,a}'), '{1,2,3,4}', '{1,2,3,4}'
            )
    ),
    '{succeeded,lease_lost,succeeded,lease_lost}', 'complete_many goes on past an old token, across queues'
);
select results_eq(
    $$ select result, cost from test.task('a') $$,
    $$ values ('3'::jsonb, 3::numeric) $$, 'each gets its own result'
);
select is(test.state('b'), 'running', 'and the lost one is untouched');

select results_eq(
    $$ select state, class
        from mend.fail_many(pg_temp.ids('{e,a,b}'), pg_temp.tokens('{e,a,b}'), '{HTTP 404,x,HTTP 503}') $$,
    $$ values ('dead', 'permanent'), ('lease_lost', null), ('waiting', 'transient') $$,
    'fail_many classifies each message'
);
select is(
    array(select state from mend.fail_many(pg_temp.ids('{c,c,c}'), pg_temp.tokens('{f,c,c}'), '{x,y,z}')),
    '{lease_lost,waiting,lease_lost}', 'only the row with the current token gets the outcome'
);
select is((test.task('c')).failures, 1, 'a task named twice fails once');

select is(mend.release(pg_temp.ids('{f,a}'), pg_temp.tokens('{f,a}')), 1, 'release gives back what is still leased');
select results_eq($$ select key, attempt from mend.claim('r') $$, $$ values ('f', 1) $$, 'with no attempt spent');
select is_empty($$ select from mend.fail_many('{}', '{}', '{}') $$, 'an empty batch is fine');
select throws_ok($$ select mend.complete_many('{1,2}', '{1}') $$, '22023', null, 'arrays of different lengths are not');
select throws_ok($$ select mend.fail_many('{1}', '{1}', '{a,b}') $$, '22023', null, 'whichever differs');

select * from finish();
rollback;
