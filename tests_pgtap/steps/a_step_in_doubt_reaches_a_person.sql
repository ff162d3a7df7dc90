-- A step that was begun and never reported is named, with its idempotency key, by an open incident.
begin;
select no_plan();

select test.queue('orders', '1 s', 2), test.queue('undo'), mend.set_compensation('orders', 'charge', 'undo');
create function pg_temp.begin(key text, step text default 'charge') returns void
language sql as $$
    select mend.enqueue('orders', '{"sku": 7}', key), test.claim('orders');
    select test.begin_step(key, step);
$$;
create function pg_temp.doubts() returns text[]
language sql as $$
    select array(select d.key from mend.doubts as d order by d.key);
$$;

select pg_temp.begin('a');
select test.token(test.id('a')) as token, mend.idempotency_key(test.id('a'), 'charge') as charge_key \gset
select is(pg_temp.doubts(), '{}', 'a step under way is not in doubt');
select mend.cancel(test.id('a')), test.poll('4 min');
select is(test.state('a'), 'cancelled', 'a cancel closes the task');
select is(test.alerts(), '{}', 'and its worker has a lease''s time to report');
select is(test.poll('1 min') -> 'doubts_told', '1', 'after that a person is alerted');
select is(test.poll('1 min') -> 'doubts_told', null, 'once');
select ok(
    (select strpos(t.payload ->> 'in_doubt', :'charge_key') > 0 from mend.tasks as t where t.queue = 'mend.alerts'),
    'the alert has the key'
);
select matches(
    (select body from mend.claim_alerts()), format('step charge of task %s .*%s', test.id('a'), :'charge_key'),
    'so has the page, with the step and the task'
);
select is(mend.incident(test.incident()) #>> '{in_doubt,0,idempotency_key}', :'charge_key', 'and the incident');
select is((select incident_id from mend.doubts), test.incident(), 'the view leads to it');
select is(mend.redrive(queue => 'orders'), 0, 'the dead letter that stands in for the task cannot be run');

select mend.set_retention('orders', closed_tasks => '1 hour', dead_letters => '1 hour'), test.poll('2 hours');
select is(pg_temp.doubts(), '{a}', 'retention forgets neither');
select mend.report_step(test.id('a'), :token, 'charge', '"ch-1"');
select is(test.work('undo') ->> 'result', 'ch-1', 'a report that comes even now is undone');
select is_empty('select from mend.incidents where closed_at is null', 'and closes the incident');
select mend.unset_retention('orders');

select pg_temp.begin('b'), mend.cancel(test.id('b')), pg_temp.begin('c', 'charge#2'), mend.cancel(test.id('c'));
select test.poll('5 min');
select is((select count(distinct incident_id) from mend.doubts), 1::bigint, 'one step''s doubts share an incident');
select mend.resolve(incident_id => test.incident());
select is(pg_temp.doubts(), '{}', 'which a person resolves');

select pg_temp.begin('crash'), test.poll('6 min'), test.advance('1 s'), test.claim('orders');
select test.begin_step('crash', 'charge'), test.fail('crash', 'connection refused');
select is(pg_temp.doubts(), '{crash}', 'a later attempt''s failure says nothing of an earlier one''s crash');
select matches(
    (select note from mend.dead_letters), mend.idempotency_key(test.id('crash'), 'charge'), 'the dead letter names it'
);
select mend.redrive(array[test.id('crash')]), test.claim('orders');
select test.checkpoint('crash', 'charge'), test.fail('crash', class => 'permanent');
select is(pg_temp.doubts(), '{}', 'doing the step again under the same key settles it');

select pg_temp.begin(c.key, c.step), test.fail(c.key, c.message), mend.cancel(test.id(c.key))
from (
    values
    ('503', 'charge', '503 Service Unavailable'),
    ('timed out', 'charge', 'ReadTimeout: timed out'),
    ('reset', 'charge', 'ConnectionResetError: Connection reset by peer'),
    ('cut', 'charge', 'httpx.ReadError: '),
    ('never sent', 'charge', 'httpx.ConnectTimeout: timed out'),
    ('no undo', 'look up', 'ReadTimeout: timed out')
) as c (key, step, message);
select is(pg_temp.doubts(), '{cut,no undo,reset,timed out}', 'a failure is in doubt unless it was a refusal');

select mend.enqueue('orders', key => 'atomic'), test.claim('orders');
select mend.begin_db_step(test.id('atomic'), test.token(test.id('atomic')), 'charge');
select mend.cancel(test.id('atomic'));
select is(pg_temp.doubts(), '{cut,no undo,reset,timed out}', 'a step that commits with its checkpoint never is');

select pg_temp.begin('side by side'), test.begin_step('side by side', 'pack');
select test.id('side by side') as id \gset
select mend.report_step(:id, test.token(:id), 'charge', error => 'Your card was declined', http_status => 402);
select test.fail('side by side', 'Your card was declined');
select results_eq(
    $$ select d.step, l.step from mend.doubts as d join mend.dead_letters as l using (task_id) $$,
    $$ values ('pack', 'charge') $$, 'the failure of one step leaves another that ran beside it in doubt'
);

select pg_temp.begin('went past');
select test.id('went past') as id \gset
select mend.report_step(:id, test.token(:id), 'charge', error => 'ReadTimeout: timed out'), test.complete('went past');
select pg_temp.begin('ended in it'), test.complete('ended in it'), test.poll('5 min');
select results_eq(
    $$ select key, dead_letter_id is not null from mend.doubts where key in ('went past', 'ended in it') $$,
    $$ values ('went past', true) $$, 'a success answers for the step that it ends in, and not for one that timed out'
);

select * from finish();
rollback;
