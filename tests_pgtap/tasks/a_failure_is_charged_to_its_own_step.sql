begin;
select no_plan();

select test.queue('q', '0', 9), mend.set_breaker('q', step => 'a', failures => 2);
select mend.enqueue('q', key => 'k');
select test.claim('q'), test.begin_step('k', 'a');
select test.fail('k', 'in the step');

select test.claim('q');
select test.fail('k', 'before any step');
select mend.report_failure('q', 'k', 'from outside');
select test.claim('q'), test.poll('5 min');
select is(
    array(select step from mend.failures order by seq), '{a,null,null,null}',
    'a later failure, report or crash is in no step'
);
select is((select state from mend.breakers), 'closed', 'and does not count toward the step''s breaker');

select test.claim('q'), test.begin_step('k', 'b');
select mend.defer(test.id('k'), test.token(test.id('k')), '0');
select test.claim('q');
select test.fail('k', 'after a defer', 'permanent');
select results_eq(
    'select step, unfinished_step from mend.dead_letters', $$ values (null, 'b') $$,
    'a step that an earlier attempt left unfinished is still named as that'
);

select * from finish();
rollback;
