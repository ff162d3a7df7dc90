begin;
select no_plan();

select test.order('k'), test.begin_step('k', 'ship');
select test.token(test.id('k')) as token \gset
select mend.decline(test.id('k'), :token, 'We do not ship there.');
select is(array[test.work('undo') ->> 'step', test.work('undo') ->> 'step'], '{charge,reserve}', 'steps are undone');
select results_eq(
    $$ select state, note, failures from test.task('k') $$, $$ values ('cancelled', 'We do not ship there.', 0) $$,
    'it closes with the reason, and no failure'
);
select test.poll('1 hour');
select is(test.alerts(), '{}', 'nobody is alerted');
select throws_ok(format('select mend.decline(%s, %s)', test.id('k'), :token), 'MN001', null, 'it takes the lease');

select * from finish();
rollback;
