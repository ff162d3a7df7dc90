-- What a claim does with a scan start hint. python/tests/test_old_snapshot.py shows when it makes one.
begin;
select no_plan();

select test.queue('q');
create function pg_temp.hint(is_pinned boolean) returns text language sql as $$
    select set_config(
        mend._scan_hint_setting(queue_id),
        jsonb_build_object('starts_at', mend.now(), 'lapses_at', mend.now() + '5 s', 'is_pinned', is_pinned)::text, true
    )
    from mend._queue
    where name = 'q';
$$;
create function pg_temp.enqueue(key text, ago interval) returns bigint language sql as $$
    select mend.enqueue('q', key => key, run_at => mend.now() - ago);
$$;

select pg_temp.hint(is_pinned => false), pg_temp.enqueue('old', '1 hour'), pg_temp.enqueue('late', '10 ms');
select is(test.claim('q', 1), '{late}', 'a claim starts just below the hint');
select is(test.claim('q', 1), '{old}', 'and looks further before it comes up short');

select pg_temp.hint(is_pinned => true), pg_temp.enqueue('pinned', '1 hour');
select is(test.claim('q'), '{}', 'under an old snapshot it does not');
select test.advance('5 s');
select is(test.claim('q'), '{pinned}', 'until the hint lapses');

select * from finish();
rollback;
