begin;
select no_plan();

select test.outbox(), mend.detach('outbox');
insert into outbox (id, gave_up_at) select n, mend.now() - interval '1 day' from generate_series(10, 2009) as n;
insert into outbox (id) select generate_series(2010, 70000);
select test.outbox($$ failed_since => 'gave_up_at' $$);

select alike(
    (select detail from mend.health() where name = 'looks' and not ok),
    'outbox: a read scans 70000 rows. Run: create index concurrently on public.outbox (gave_up_at) where gave_up_at%',
    'health gives the index that a read lacks'
);
do $$ begin execute (select replace(advice, 'concurrently ', '') from mend.watches); end $$;
analyze outbox;
-- As it will stand once this transaction has ended.
update mend._read_state set next_after = '1';
select test.poll();
select test.give_up('{1}');
select is(test.poll('1 min'), '{"failures_seen": 1}', 'a new failure is found');
select results_eq(
    'select rows_read, failed_rows, advice from mend.watches', $$ values (1::bigint, 2000::bigint, null) $$,
    'by reading only it'
);
select alike(
    (select detail from mend.explain(test.id('1')) where event = 'look'),
    'public.outbox was last read then. Every failure before %', 'explain says how far the read got'
);

select test.poll('1 min');
update outbox set gave_up_at = mend.now() - interval '1 day' where id = 1;
select is(test.poll(), '{"failures_seen": 1}', 'a row that was requeued is followed whatever time it gives');
select is(test.wait('1'), '4 min', 'and waits from no earlier than that');

-- As if the table had been watched for longer than that.
update mend._read_state set began_at = began_at - interval '2 days';
update outbox set gave_up_at = mend.now() - interval '1 day' where id = 2;
select is(test.poll() -> 'failures_seen', null, 'a backdated failure is passed over');
select is(test.poll('1 hour') -> 'failures_seen', '1', 'until the hourly read of them all');

select * from finish();
rollback;
