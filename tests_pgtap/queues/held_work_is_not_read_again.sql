begin;
select no_plan();

select test.queue('q');
select count(mend.enqueue('q', key => 'held' || n, org => 'org' || n % 50)) from generate_series(1, 1000) as n;
select count(mend.pause('q', org => 'org' || n)) from generate_series(0, 49) as n;
select count(mend.enqueue('q', key => 'free' || n, org => 'free')) from generate_series(1, 3) as n;
select is(test.claim('q', 1), '{free1}', 'a claim gets past the tasks of paused orgs');

create function pg_temp.rows_read() returns bigint language sql as $$
    select sum(idx_tup_fetch + seq_tup_read) from pg_stat_xact_all_tables where schemaname = 'mend';
$$;
create table before as select pg_temp.rows_read() as n;
select is(test.claim('q', 1), '{free2}', 'and the next');
select cmp_ok(pg_temp.rows_read() - n, '<', 40::bigint, 'reads neither those tasks nor those pauses') from before;

select mend.resume('q', org => 'org1');
select is(test.claim('q', 2), '{held1,held51}', 'after resume they go out in their old order');
select mend.cancel(test.id('held101')), mend.report_failure('q', 'held151', 'boom', org => 'org1');
select is(test.claim('q', 1), '{held201}', 'but for those that have moved on meanwhile');
select count(mend.resume('q', org => 'org' || n)) from generate_series(0, 49) as n;
select is(cardinality(test.claim('q', 2000)), 996, 'and none is left behind');

select * from finish();
rollback;
