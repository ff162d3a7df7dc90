-- The rate within the window, and forcing a breaker.
begin;
select no_plan();

select test.queue('q'), mend.set_breaker('q', min_calls => 6);
create function pg_temp.flap(n integer) returns void language sql as $$
    select mend.report_success('q', 'fine'), mend.report_failure('q', gen_random_uuid()::text, 'boom')
    from generate_series(1, n);
$$;

select pg_temp.flap(2), test.advance('61 s'), pg_temp.flap(2);
select is((select state from mend.breakers), 'closed', 'calls outside the window do not count');
select pg_temp.flap(1);
select is((select state from mend.breakers), 'open', 'half of min_calls within it open the breaker');

select mend.force_breaker('q', 'Closed'), pg_temp.flap(10);
select results_eq(
    'select state, forced from mend.breakers', $$ values ('closed', true) $$, 'forced closed, it stays so'
);
select mend.force_breaker('q', 'open'), test.advance('1 hour');
select is(test.claim('q'), '{}', 'forced open, it admits no probe');
select mend.force_breaker('q', 'auto');
select is(cardinality(test.claim('q')), 15, 'until it is set to auto');
select is(test.alerts(), '{breaker_opened,breaker_closed,breaker_opened,breaker_closed}', 'each change alerts once');

select throws_ok($$ select mend.force_breaker('nope', 'open') $$, 'MN002', null, 'the breaker must exist');
select throws_ok($$ select mend.set_breaker('q', failure_rate => 2) $$, '22023', null, 'a rate is at most 1');
select mend.force_breaker('q', 'open'), mend.unset_breaker('q'), mend.enqueue('q', key => 'k');
select is(test.claim('q'), '{k}', 'a breaker that is removed holds nothing');

select * from finish();
rollback;
