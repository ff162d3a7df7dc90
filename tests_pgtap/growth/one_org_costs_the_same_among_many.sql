-- A call about one org or queue reads none of the settings of the others, of which there are 100 here.
begin;
select no_plan();

select mend.create_queue('q'), mend.create_queue('undo'), mend.set_breaker('q'), mend.set_auto_redrive('q');
select mend.set_limit('q', 'call', 'provider', rate => 5);
select mend.enqueue('q', org => 'ours') as waiting \gset
select count(mend.create_queue('q' || n)), count(mend.set_limit('q' || n, 'call', 'provider', rate => 5))
from generate_series(1, 100) as n;
select
    count(mend.set_policy('q', max_attempts => 5, org => o.org)),
    count(mend.set_rule('q', 'own', 'permanent', code => 'E1', org => o.org)),
    count(mend.set_escalation('q', '{them}', org => o.org)),
    count(mend.set_retention('q', '1 day', org => o.org)),
    count(mend.set_limit('q', concurrency => 5, org => o.org)),
    count(mend.set_breaker('q', org => o.org)),
    count(mend.pause('q', org => o.org))
from (select 'org ' || n as org from generate_series(1, 100) as n) as o;

select cmp_ok(test.rows_read('select mend.' || c.call), '<', 100::bigint, c.call)
from (
    values
    ($$pause('q', org => 'ours')$$),
    ($$resume('q', 'ours')$$),
    ($$set_policy('q', max_attempts => 4, org => 'ours')$$),
    ($$set_escalation('q', '{us}', org => 'ours')$$),
    ($$set_limit('q', concurrency => 4, org => 'ours')$$),
    ($$set_breaker('q', org => 'ours')$$),
    ($$set_limit('undo', 'call', 'provider', rate => 5)$$),
    ($$report_failure('q', 'k', 'HTTP 503', org => 'ours')$$),
    (format('explain(%s)', :waiting)),
    ($$unset_policy('q', org => 'ours')$$),
    ($$unset_limit('q', org => 'ours')$$),
    ($$unset_breaker('q', org => 'ours')$$),
    ($$holds('undo')$$),
    ($$drop_queue('q7')$$)
) as c (call);

select ctid as version from mend._queue where name = 'q' \gset
select mend.pause('q', org => 'one more');
select is(
    (select ctid from mend._queue where name = 'q'), :'version'::tid,
    'a transaction does not write the queue''s row again, since each version would slow its later calls'
);

select count(mend.resolve(array[mend.enqueue('q', org => 'kept')])) from generate_series(1, 30);
select test.advance('2 days');
select cmp_ok(
    test.rows_read($$select mend._run_maintenance_job('pruned', 100)$$), '<', 1000::bigint,
    'orgs that keep tasks equally long share one pass over them'
);

select * from finish();
rollback;
