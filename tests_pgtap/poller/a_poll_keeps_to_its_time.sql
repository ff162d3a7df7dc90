-- A poll works in batches until it is done or its time is up, and keeps what it has done.
begin;
select no_plan();

select test.queue(q), mend.set_retention(q, closed_tasks => '1 hour') from unnest('{a,b}'::text[]) as q;
select count(*) from mend.enqueue_many('a', array_fill('1'::jsonb, '{900}'));
select count(*) from mend.enqueue_many('b', array_fill('1'::jsonb, '{100}'));
select test.work('a'), test.work('b');
create function pg_temp.kept() returns bigint[] language sql as $$
    select array_agg(s.succeeded order by s.queue) from mend.summaries() as s where s.queue in ('a', 'b');
$$;

select test.advance('3 hours');
select is((select ok from mend.health() where name = 'retention'), false, 'health says when pruning is behind');
select results_eq($$ select * from mend.poll(60) $$, $$ values ('pruned', 60::bigint) $$, 'max_tasks caps an action');
select is(pg_temp.kept(), '{870,70}', 'and the queues share it');
select ok(
    exists (select from mend.poll(time_limit => '0') where action = 'unfinished'), 'a poll says when its time ran out'
);
select is(pg_temp.kept(), '{865,65}', 'after one small batch');
select is(test.poll(), '{"pruned": 930}', 'with time enough, it goes on to the end');
select is((select ok from mend.health() where name = 'retention'), true, 'and health is content');
select throws_ok($$ select mend.poll(time_limit => '-1 s') $$, '22023', null, 'a time cannot be negative');

create table slow (id integer primary key, status text);
create table quick (like slow including all);
create table naps as select 0.01 as seconds;
create function nap() returns trigger language plpgsql as $$
begin
    perform pg_sleep(seconds) from naps;
    return new;
end;
$$;
select
    mend.watch(
        t, t::regclass, failed_when => $$status = 'failed'$$, done_when => 'false', retry_set => $$status = 'new'$$
    )
from unnest('{slow,quick}'::text[]) as t;
insert into slow select n, 'failed' from generate_series(1, 1000) as n;
select test.poll('1 s');
insert into quick select n, 'failed' from generate_series(1, 30) as n;
select test.poll('1 min'), test.advance('5 min');
create trigger nap before update on slow for each row execute function nap();

update naps set seconds = 60;
set local client_min_messages = error;
set local statement_timeout = '2s';
create table cut_off as select * from mend.poll();
set local statement_timeout = '0';
select ok(
    exists (select from cut_off where action like 'skipped: slow: %statement timeout'),
    'a statement_timeout in one row costs only that batch'
);

update naps set seconds = 0.01;
set local statement_timeout = '4s';
create table in_time as select * from mend.poll();
set local statement_timeout = '0';
select is((select count(*) from quick where status = 'new'), 30::bigint, 'the other table then goes first');
select ok((select count(*) between 32 and 400 from slow where status = 'new'), 'a slow one gets as far as it can');
select is(array(select action from in_time), '{requeued,unfinished}', 'well inside the timeout');

select * from finish();
rollback;
