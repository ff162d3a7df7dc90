-- An acknowledgement is for the incident as it was, and not for ever.
begin;
select no_plan();

select test.queue('q'), mend.set_escalation('q', '{ann,bob}', acknowledged_for => '2 days');
select test.bury('q', n::text) from generate_series(1, 2) as n;
select test.pages(), mend.acknowledge(test.incident());

select test.bury('q', n::text) from generate_series(3, 19) as n;
select test.poll('1 day');
select is(test.pages(), '{}', 'it lasts while the incident grows a little');
select test.bury('q', '20'), test.poll();
select matches(
    array_to_string(test.pages(), '|'), e'^ann: [^|]*has grown tenfold[^|]*\n20 tasks[^|]*$',
    'at ten times the size the same person is paged again'
);

select mend.acknowledge(test.incident()), mend.redrive(incident_id => test.incident(), canary => 1);
select test.work('q', 'boom'), test.poll();
select matches(array_to_string(test.pages(), '|'), '^ann: [^|]*its redrive has halted[^|]*$', 'and when a fix fails');

select mend.acknowledge(test.incident()), test.poll('47 hours');
select is(test.pages(), '{}', 'a new acknowledgement starts afresh');
select test.poll('1 hour');
select matches(array_to_string(test.pages(), '|'), '^ann: [^|]*is still open[^|]*$', 'and ends at the time set');
select test.poll('4 hours');
select matches(array_to_string(test.pages(), '|'), '^bob: [^|]*$', 'after which the incident climbs again');

select * from finish();
rollback;
