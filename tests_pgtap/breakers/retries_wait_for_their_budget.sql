-- The retry budget.
begin;
select no_plan();

select test.queue('q', '0'), mend.set_retry_budget('q', ratio => 0.5, min_per_minute => 2);
select count(mend.report_failure('q', n::text, 'boom')) from generate_series(1, 9) as n;
select mend.enqueue('q', key => 'fresh');

select is(test.claim('q', 3), '{1,2,fresh}', 'past the minimum, retries wait and first tries go ahead');
select is(test.claim('q'), '{}', 'the budget holds across claims');
select is((select count(*) from mend.explain(test.id('3')) where detail like 'budget:%'), 1::bigint, 'explain says so');
select test.complete('1'), test.complete('2'), test.complete('fresh'), mend.report_success('q', 'never failed');
select is(test.claim('q'), '{3,4}', 'successes earn more');
select test.advance('1 min');
select is(test.claim('q'), '{5,6}', 'and each minute brings the minimum');
select mend.unset_retry_budget('q');
select is(test.claim('q'), '{7,8,9}', 'with no budget all go');

select test.queue('orgs', '0'), mend.set_retry_budget('orgs', min_per_minute => 2);
select mend.set_retry_budget('orgs', min_per_minute => 0, org => 'spent');
select mend.report_failure('orgs', 'held', 'boom', org => 'spent');
select test.claim('orgs') from generate_series(1, 3);
select count(mend.report_failure('orgs', 'other ' || n, 'boom', org => 'other')) from generate_series(1, 3) as n;
select is(test.claim('orgs'), '{other 1,other 2}', 'a retry that its org''s budget refuses costs the queue''s nothing');

select test.queue('many', '0'), mend.set_retry_budget('many', min_per_minute => 400);
select count(mend.report_failure('many', 'many ' || n, 'boom')) from generate_series(1, 420) as n;
select is(
    (select sum(cardinality(test.claim('many', 1 + n % 50 / 49))) from generate_series(1, 420) as n), 400::bigint,
    'claims of one and of two get the whole of a large budget, and no more'
);
select mend.set_retry_budget('many', min_per_minute => 5000), test.claim('many', 1);
select mend.set_retry_budget('many', min_per_minute => 0);
select is(test.claim('many', 1), '{}', 'a budget that is cut holds at once');
select is(
    (select fields from mend.settings where queue = 'many' and kind = 'retry_budget'),
    '{"ratio": 0.2, "min_per_minute": 0}', 'and its settings show only the figures'
);

select test.jobs();
select mend.attach('jobs', 'jobs'), mend.set_retry_budget('jobs', min_per_minute => 4);
update jobs set status = 'failed';
select is(test.poll('2 min'), '{"requeued": 4}', 'the poller keeps to it too');

select * from finish();
rollback;
