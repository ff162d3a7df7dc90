-- A step that ends after its worker has lost the task is recorded all the same, and undone if the others were.
begin;
select no_plan();

select test.queue('orders', '1 s', 2), test.queue('undo');
select mend.set_compensation('orders', s, 'undo') from unnest('{reserve,charge}'::text[]) as s;
create temp table lease (key text primary key, token bigint);

create function pg_temp.charging(key text, deadline interval default null) returns void
language sql as $$
    select mend.enqueue('orders', '{"sku": 7}', key, deadline => deadline), test.claim('orders');
    select test.checkpoint(key, 'reserve'), test.begin_step(key, 'charge');
    insert into lease values (key, test.token(test.id(key)));
$$;
create function pg_temp.report(key text, result jsonb default null, error text default null) returns text
language sql as $$
    select r.action from lease as l, mend.report_step(test.id(l.key), l.token, 'charge', result, error) as r
    where l.key = report.key;
$$;

select pg_temp.charging('chain'), mend.cancel(test.id('chain'));
select throws_ok(
    $$ select mend.checkpoint(test.id(key), token, 'charge') from lease $$, 'MN001', null,
    'checkpoint still refuses an old token'
);
select is(pg_temp.report('chain', '"ch-1"'), 'stop', 'a report is taken, and tells the worker to stop');
select is(test.work('undo') ->> 'step', 'reserve', 'the undo under way ends');
select is(test.work('undo') ->> 'result', 'ch-1', 'and the late step is undone next, with its result');
select is(test.state('chain'), 'cancelled', 'only then does the task close');

select pg_temp.charging('closed'), mend.cancel(test.id('closed'));
select test.work('undo');
select pg_temp.report('closed', '"ch-2"'), pg_temp.report('closed', '"again"');
select is(test.state('closed'), 'cancelled', 'a task that has closed stays so');
select is(test.work('undo') ->> 'result', 'ch-2', 'and its step is undone, once');
select is(
    array(select c.state from mend.compensations as c where c.task_id = test.id('closed')), '{undone,undone}'::text[],
    'which compensations shows'
);
select test.poll('1 hour');
select is(test.alerts(), '{}', 'nobody was troubled with either');

select pg_temp.charging('late', '1 min'), test.poll('61 s');
select test.work('undo');
select is((select count(*) from mend.doubts), 1::bigint, 'a deadline leaves the step in doubt');
select pg_temp.report('late', '"ch-3"');
select is(test.state('late'), 'compensating', 'until it is reported');
select is(test.work('undo') ->> 'result', 'ch-3', 'and undone');
select results_eq(
    $$ select reason, compensated, unfinished_step, note from mend.dead_letters $$,
    $$ values ('deadline', true, null::text, null::text) $$, 'the dead letter then has nothing unfinished'
);
select mend.resolve(array[test.id('late')]);

select pg_temp.charging('slow'), test.poll('6 min');
select pg_temp.report('slow', '"ch-4"'), test.advance('1 s');
select is(
    (select checkpoints -> 'charge' from mend.claim('orders')), '"ch-4"', 'a task that is retried skips the step'
);
select is(test.work('undo'), null, 'and nothing is undone');
select test.complete('slow');

select pg_temp.charging('both'), test.poll('6 min'), test.advance('1 s'), test.claim('orders');
select test.begin_step('both', 'charge'), pg_temp.report('both', '"first"');
select results_eq(
    $$ select action, result from mend.report_step(test.id('both'), test.token(test.id('both')), 'charge', '"x"') $$,
    $$ values ('go_on', '"first"'::jsonb) $$, 'of two workers in one step, the holder goes on with the first result'
);
select test.complete('both');

select pg_temp.charging('refused'), mend.cancel(test.id('refused'));
select test.work('undo');
select pg_temp.report('refused', error => 'HTTP 402: card declined'), test.poll('1 hour');
select is_empty('select from mend.doubts', 'a late refusal ends the doubt');
select is(test.work('undo'), null, 'with nothing to undo');

select pg_temp.charging('forged'), mend.cancel(test.id('forged'));
select mend.report_step(test.id('forged'), -1, 'charge'), mend.report_step(test.id(key), token, 'ship')
from lease where key = 'forged';
select is(
    array(select c.step from mend.checkpoints as c where c.task_id = test.id('forged')), '{reserve}'::text[],
    'only the attempt that began a step can report it late'
);
select throws_ok(
    $$ select pg_temp.report('forged', '1', 'boom') $$, '22023', null, 'a step has a result or an error, not both'
);

select pg_temp.charging('dead undo'), mend.cancel(test.id('dead undo'));
select test.work('undo');
select pg_temp.report('dead undo', '"ch"');
select mend.fail(task_id, token, 'no', class => 'permanent') from mend.claim('undo');
select mend.set_retention('undo', dead_letters => '1 hour'), test.poll('2 hours');
select is((select dead from mend.summary('undo')), 1::bigint, 'the dead undo of a closed task does not expire');

select * from finish();
rollback;
