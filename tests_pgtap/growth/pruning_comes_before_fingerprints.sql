-- Fingerprints are costly. With an equal share, a busy queue's poll would spend its time on rows about to be pruned.
begin;
select no_plan();

select test.queue('q'), mend.set_retention('q', '1 min'), mend.set_escalation('q', stalled_after => '1 min');
select count(mend.report_failure('q', n::text, 'HTTP 503')) from generate_series(1, 30) as n;
select count(mend.report_success('q', n::text)) from generate_series(1, 25) as n;
select test.advance('1 hour');

select pg_stat_get_xact_tuples_updated('mend._failure'::regclass) as before \gset
select mend._run_phases(
    ('{}', '{}', '{}', 0, false),
    array[
        ('fingerprinted', null, 1, 0, 0, false, null, 0, null), ('pruned', null, 1, 0, 0, false, null, 0, null)
    ]::mend._poll_phase[],
    null, clock_timestamp() + '1 hour', 50
);
select is((select count(*) from mend._failure where fingerprint is not null), 5::bigint, 'those that stay get one');
select cmp_ok(
    pg_stat_get_xact_tuples_updated('mend._failure'::regclass) - :before, '<=', 6::bigint,
    'and of those that go, only the first batch''s'
);

select * from finish();
rollback;
