begin;
select no_plan();

create table watched (id integer primary key, status text, error text);
create table attached (like watched including all);
select mend.attach('attached', 'attached', error_column => 'error');
select mend.watch(
    'watched', 'watched', failed_when => $$status = 'failed'$$, done_when => $$status = 'completed'$$,
    error_from => 'error', retry_set => $$status = 'pending'$$
);
select mend.set_policy(queue, jitter => 0, delay => '1 min') from mend.watches;
create function pg_temp.run(first integer, last integer, outcome text) returns void language sql as $$
    insert into watched select generate_series(first, last), outcome, 'HTTP 403 Forbidden'
    on conflict (id) do update set status = outcome;
    insert into attached select generate_series(first, last), outcome, 'HTTP 403 Forbidden'
    on conflict (id) do update set status = outcome;
$$;
select test.poll();

select pg_temp.run(1, 50, 'completed'), pg_temp.run(51, 51, 'failed'), pg_temp.run(52, 99, 'completed');
select test.poll('10 s');
select results_eq(
    $$ select queue, state, attempt from mend.tasks where key = '51' order by 1 $$,
    $$ values ('attached', 'waiting', 1), ('watched', 'waiting', 1) $$,
    'one row''s 403 among successes spends an attempt'
);
select is_empty('select from mend.incidents', 'and opens no incident');

select test.poll('1 hour');
select pg_temp.run(100, 150, 'completed'), pg_temp.run(51, 51, 'failed');
select test.poll('10 s'), test.poll('2 hours');
select pg_temp.run(151, 200, 'completed'), pg_temp.run(51, 51, 'failed');
select test.poll('10 s');
select results_eq(
    'select queue, reason from mend.dead_letters order by 1',
    $$ values ('attached', 'exhausted'), ('watched', 'exhausted') $$, 'until it has none left'
);

select mend.resolve(array(select task_id from mend.dead_letters));
select test.poll('2 hours');
select pg_temp.run(201, 220, 'failed');
select test.poll('10 s');
select set_eq(
    $$ select queue from mend.incidents where state = 'open' $$, array['attached', 'watched'],
    'when every row gets it, a person is told at once'
);

select * from finish();
rollback;
