-- PostgREST sets request.method, runs a function to its end, and then keeps the first `db-max-rows` rows of the result.
begin;
select no_plan();

-- The statement has the shape of PostgREST's.
create function pg_temp.leases_seen(call text, max_rows integer, tokens text default 'count(token)') returns bigint
language plpgsql as $$
declare
    seen bigint;
begin
    perform set_config('request.method', 'POST', true);
    execute format(
        'with pgrst_source as (select * from mend.%s) select %s from (select * from pgrst_source limit %s) t',
        call, tokens, max_rows) into seen;
    perform set_config('request.method', '', true);
    return seen;
end;
$$;

create function pg_temp.running(name text) returns bigint language sql as $$
    select count(*) from mend.tasks where queue = name and state = 'running';
$$;

select test.queue('q');
select count(*) from mend.enqueue_many('q', array_fill('{}'::jsonb, array[2600]));

select is((select count(*) from mend.claim('q', 1001)), 1001::bigint, 'a direct connection gets all that it asks for');
select count(mend.complete(task_id, token)) from mend._task where state = 'running';

select is(pg_temp.leases_seen($$claim('q', 1500)$$, 1000), 1000::bigint, 'a claim fills Supabase''s 1,000 rows');
select is(pg_temp.running('q'), 1000::bigint, 'and leases no more');

select set_config('pgrst.db_max_rows', '5', true);
select is(pg_temp.leases_seen($$claim('q', 6)$$, 5), 5::bigint, 'a limit that is set in the database counts');
select is(pg_temp.leases_seen($$exchange('q', 6)$$, 5), 5::bigint, 'in an exchange too');
select is(
    pg_temp.leases_seen(
        $$exchange('q', 5, done_ids => '{-1,-2}', done_tokens => '{1,1}',
            failed_ids => '{-3}', failed_tokens => '{1}', messages => '{x}')$$, 5
    ),
    2::bigint, 'where the news of three reports leaves room for two leases'
);
select is(pg_temp.running('q'), 1012::bigint, 'and each of those leases was seen');
select throws_ok(
    $t$select pg_temp.leases_seen(
        $$exchange('q', 0, done_ids => '{-1,-2,-3,-4,-5,-6}', done_tokens => '{1,1,1,1,1,1}')$$, 5)$t$,
    'MN004', null, 'news that would be cut off is refused'
);
select throws_ok($t$select pg_temp.leases_seen($$claim('q', -1)$$, 5)$t$, '22023', null, 'a bad size is still refused');

create table stories as select generate_series(1, 9) as id;
select mend.create_sweep('s', 'stories');
select pg_temp.leases_seen(format('next_items(%s, 9)', mend.start_run('s')), 5);
select is(pg_temp.running('s'), 5::bigint, 'a sweep hands out no more');

select test.queue('d' || n), test.bury('d' || n, 'k') from generate_series(1, 9) as n;
select is(
    pg_temp.leases_seen('claim_alerts(digest_above => 100)', 5, 'sum(cardinality(tokens))'),
    5::bigint, 'alerts fill the response'
);
select is((select count(*) from mend._task where queue_id = 0 and state = 'running'), 5::bigint, 'and no more');

select * from finish();
rollback;
