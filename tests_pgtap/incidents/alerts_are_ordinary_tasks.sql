-- Alerts are retried, folded and expired, and never raise alerts of their own.
begin;
select no_plan();

select is_empty('select from mend.claim_alerts()', 'the alerts queue is there before any other');
select test.queue('q'), test.bury('q', 'k', 'disk on fire');
select results_eq(
    $$ select kind, target, title, split_part(body, e'\n', 1) from mend.claim_alerts() $$,
    $$ values (
        'incident', 'owner', 'pg_mend: incident in q', 'q: Incident ' || test.incident() || ' is open: disk on fire'
    ) $$,
    'an alert comes as a message'
);
select mend.fail(task_id, test.token(task_id), 'no route', class => 'permanent')
from mend.tasks
where queue = 'mend.alerts';
select is(test.alerts(), '{incident}', 'one that dies raises no other');
select is((select ok from mend.health() where name = 'alerts'), false, 'but health reports it');
select is((select dead from mend.summary()), 1::bigint, 'the summary leaves alerts out');
select is((select dead from mend.summary('mend.alerts')), 1::bigint, 'unless they are named');

select test.bury('q', n::text, 'cause ' || repeat(chr(103 + n % 20), 3) || repeat('z', n / 20 + 1))
from generate_series(1, 30) as n;
select results_eq(
    $$ select kind, title, cardinality(task_ids), body ~ 'and 10 more' from mend.claim_alerts() $$,
    $$ values ('digest', 'pg_mend: 30 alerts', 30, true) $$, 'a flood of causes is one digest'
);
select mend.complete(task_id, test.token(task_id)) from mend.tasks where queue = 'mend.alerts' and state = 'running';

select test.bury('q', 'late', 'nobody listens'), test.poll('3 days');
select is(
    (select state from test.task(format('incident %s level 2', test.incident()))), 'cancelled',
    'one that nobody claims in three days is cancelled'
);

select * from finish();
rollback;
