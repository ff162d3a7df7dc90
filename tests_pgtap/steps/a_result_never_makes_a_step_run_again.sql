begin;
select no_plan();

select test.order('k');
select test.id('k') as id \gset
select is(
    (select result::text from mend.report_step(:id, test.token(:id), 'weigh', '{"zebra": 1, "ox": 6.02e23}')),
    (select result::text from mend.begin_step(:id, test.token(:id), 'weigh')),
    'the first attempt is given the result that a later one will get'
);

select is(
    (select action from mend.report_step(:id, test.token(:id), 'label', to_jsonb(repeat('x', 1100000)))), 'stop',
    'a result past the limit stops the task'
);
select results_eq(
    $$ select reason, step, compensated from mend.dead_letters $$, $$ values ('unstorable', 'label', false) $$,
    'as a dead letter, with nothing undone'
);
select mend.redrive(array[:id]), test.claim('orders');
select is(test.begin_step('k', 'label'), 'skip', 'a redrive goes on after the step');

select mend.report_step(:id, test.token(:id), 'ship', unstorable => 'NaN is not JSON');
select matches((select message from mend.dead_letters), 'ship was done.*NaN', 'a worker can say why it has no result');

select * from finish();
rollback;
