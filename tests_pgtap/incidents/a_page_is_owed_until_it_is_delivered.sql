-- Whatever needs a person stays owed, whatever becomes of its alerts, and nothing is sent that has stopped being true.
begin;
select no_plan();

create function test.sent() returns text language sql as $$
    select array_to_string(test.pages(), '|');
$$;
create function test.is_healthy() returns boolean language sql as $$
    select h.ok from mend.health() as h where h.name = 'alerts';
$$;
create function test.open_alerts() returns bigint language sql as $$
    select count(*) from mend.tasks where queue = 'mend.alerts' and closed_at is null;
$$;

select is(mend.check_poller(), false, 'a poller that has never run is not running');
select is((select ok from mend.health() where name = 'poller'), false, 'as health says too');
select test.queue('q'), test.bury('q', 'a', 'disk on fire'), test.poll('14 min');
select is(mend.check_poller(), true, 'until it does');
select is(test.is_healthy(), true, 'a page may take a while');
select test.poll('1 min');
select is(test.is_healthy(), false, 'but not 15 minutes');
select test.poll('3 days') from generate_series(1, 12);
select is(test.is_healthy(), false, 'a new alert does not restart that clock');
select is(test.open_alerts(), 1::bigint, 'and alerts do not pile up');
select matches(test.sent(), '^owner: q: Incident \d+ is open: disk on fire \(as of [^|]*$', 'it goes out weeks later');
select is(test.is_healthy(), true, 'which settles it');
select mend.set_retention('mend.alerts', '0'), test.poll('1 s'), test.poll('40 days');
select is(test.sent(), '', 'for good, even once its alert is pruned');
select mend.unset_retention('mend.alerts');

select test.bury('q', n::text, 'disk on fire') from generate_series(2, 9) as n;
select test.poll();
select is(test.sent(), '', 'nine times the tasks are no news');
select test.bury('q', '10', 'disk on fire'), test.poll();
select matches(test.sent(), e'^[^|]*has grown tenfold[^|]*\n10 tasks[^|]*$', 'ten times are');
select mend.page_key(max(task_id)) as page_key from mend.tasks where queue = 'mend.alerts' \gset
select mend.resolve(incident_id => test.incident());
select results_eq(
    'select kind, mend.alert_severity(kind), mend.page_key(task_ids[1]) from mend.claim_alerts()',
    format($$ values ('incident_closed', 'success', %L) $$, :'page_key'), 'its end is an all-clear with the same key'
);
select test.poll('6 min'), test.poll('4 days');
select matches(test.sent(), '^owner: q: Incident \d+ is closed: disk on fire$', 'which is owed like a page');
select test.poll('1 day');
select is_empty('select from mend._page', 'and then nothing is kept');

select test.bury('q', 'b', 'refused'), test.work('mend.alerts', 'no route'), test.poll('59 min');
select is(test.sent(), '', 'a page that is refused for good rests for an hour');
select test.poll('1 min');
select is(test.work('mend.alerts') ->> 'kind', 'incident', 'and is then raised again, also for a plain claim');
select is(test.open_alerts(), 0::bigint, 'in place of the dead one');
select test.poll('4 days');
select is(test.open_alerts(), 0::bigint, 'a plain completion counts as its delivery');
select mend.resolve(array[test.id('b')]), test.pages();

select test.bury('q', 'half', 'half heard');
select mend.fail_many(task_ids, tokens, '{one URL failed}', code => 'partly_delivered') from mend.claim_alerts();
select mend.resolve(array[test.id('half')]), test.advance('1 min');
select matches(test.sent(), '^[^|]*is closed: half heard$', 'a page that only some services took gets its all-clear');

select test.bury('q', 'c', 'seen at once'), mend.acknowledge(test.incident()), test.poll('1 hour');
select is(test.is_healthy(), true, 'an acknowledged incident is owed no page');
select is(test.sent(), '', 'and gets none');
select mend.resolve(incident_id => test.incident()), test.poll();
select is(test.sent(), '', 'nor an all-clear');

select test.bury('q', 'd', 'fixed at once'), mend.redrive(incident_id => test.incident());
select is(test.sent(), '', 'an incident that is being redriven needs nobody');
select test.work('q', 'fixed at once'), test.poll();
select matches(test.sent(), '^[^|]*is open: fixed at once[^|]*$', 'until that fails');
select mend.resolve(incident_id => test.incident()), test.pages();

select mend.set_escalation('q', '{gone}'), test.bury('q', 'e', 'misrouted'), mend.set_escalation('q', '{ann}');
select test.poll();
select matches(test.sent(), '^ann: [^|]*$', 'a target that was never reached is replaced at once');
select mend.resolve(incident_id => test.incident()), test.pages();

select test.queue('quiet'), mend.set_escalation('quiet', '{}', stalled_after => '1 hour'), mend.set_breaker('quiet');
select mend.report_failure('quiet', n::text, 'HTTP 503') from generate_series(1, 5) as n;
select test.poll('2 hours');
select results_eq(
    'select test.open_alerts(), test.is_healthy()', 'values (0::bigint, true)', 'an empty policy owes nothing'
);
select mend.set_escalation('quiet', '{ann}');
select set_eq(
    'select kind from mend.claim_alerts() where mend.release(task_ids, tokens) > 0', '{breaker_opened,stalled}'::text[],
    'until the queue is given one'
);
select mend.drop_queue('quiet', force => true), test.poll('10 min'), test.advance('1 hour');
select is(test.sent(), '', 'what was never paged gets no all-clear');

select test.bury('q', 'f', 'unconfirmed'), (select count(*) from mend.claim_alerts());
select mend.resolve(incident_id => test.incident()), test.poll('10 min'), test.poll('1 hour');
select matches(test.sent(), 'is closed: unconfirmed', 'but a notifier that crashed may have sent the page');

select mend.enqueue('q', key => 'late', deadline => '100 min'), test.poll('90 min'), test.work('q');
select is((test.alerts())[cardinality(test.alerts())], 'deadline_warning', 'a warning of a deadline');
select is(test.sent(), '', 'is not sent once the task is done');

select * from finish();
rollback;
