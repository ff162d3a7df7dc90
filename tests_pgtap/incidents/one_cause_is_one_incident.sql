-- Dead letters group by cause, escalate level by level, and close together.
begin;
select no_plan();

select
    test.queue('q'),
    mend.create_queue('q', owner => 'ops'),
    mend.set_escalation('q', '{tpm,council,board}', '1 hour');
select test.bury('q', n::text, 'order ' || n * 1111 || ' has no address') from generate_series(1, 50) as n;
select results_eq(
    'select tasks, state, escalation_level, target from mend.incidents',
    $$ values (50::bigint, 'open', 2, 'tpm') $$, 'one incident'
);
select results_eq(
    $$ select payload ->> 'kind', payload ->> 'queue', payload ->> 'owner', payload ->> 'target'
        from mend.tasks where queue = 'mend.alerts' $$,
    $$ values ('incident', 'q', 'ops', 'tpm') $$, 'and one alert'
);

select mend.acknowledge(test.incident(), 'looking');
select is(test.poll('2 hours'), '{}', 'acknowledged, it does not climb');
select is(mend.escalate(test.incident()), 3, 'but can be escalated by hand');
select is(test.poll('59 min') || test.poll('1 min'), '{"escalated": 1}', 'which starts the clock again');
select is(cardinality(test.alerts()), 3, 'each level alerts once');
select throws_ok('select mend.escalate(test.incident())', 'MN003', null, 'there is nothing past the last target');

select is(
    mend.resolve(array[test.id('1')], status => ' WontFix ', note => 'test data'), 1,
    'a task can be resolved alone'
);
select results_eq($$ select state, note from test.task('1') $$, $$ values ('wontfix', 'test data') $$, 'with a note');
select is(mend.resolve(incident_id => test.incident()), 49, 'or with the rest');
select is((select state from mend.incidents), 'closed', 'which closes the incident');
select is(mend.resolve(incident_id => test.incident()), 0, 'resolving it again does nothing');
select throws_ok('select mend.acknowledge(test.incident())', 'MN003', null, 'and it cannot be acknowledged');

select test.bury('q', 'back', 'order 987654 has no address');
select is((select regression from mend.incidents where state = 'open'), true, 'a cause that returns is a regression');
select test.bury('q', 'other', 'no such product'), test.bury('q', 'theirs', 'no such product', org => 'a');
select is(
    (select count(*) from mend.incidents where state = 'open'), 3::bigint,
    'another cause or org is another incident'
);

select throws_ok('select mend.resolve()', '22023', null, 'resolve needs a selector');
select throws_ok($$ select mend.resolve('{-1}') $$, 'MN002', 'task -1 does not exist', 'that exists');
select throws_ok('select mend.acknowledge(-1)', 'MN002', 'incident -1 does not exist', 'as does acknowledge');
select throws_ok(
    $$ select mend.resolve(array[test.id('back')], status => 'done') $$, '22023', null, 'and a known status'
);
select throws_ok($$ select mend.set_escalation('q', '{""}') $$, '22023', null, 'a target needs a name');
select mend.enqueue('q', key => 'live'), test.claim('q');
select throws_ok(
    $$ select mend.resolve(array[test.id('live')]) $$, 'MN003', null,
    'a leased task is its worker''s to finish'
);

select mend.unset_escalation('q'), test.bury('q', 'plain', 'something else');
select is(
    (select escalation_label from mend.dashboard where key = 'plain'), 'escalated_owner',
    'the default target is the owner'
);

set local enable_seqscan = off;
select mend._set_incident(array[test.id('plain')], 0);
select test.poll();
select is(
    (select incident_id from mend.dead_letters where key = 'plain'), test.incident(),
    'the poller files a task that could not wait'
);

select * from finish();
rollback;
