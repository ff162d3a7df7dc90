-- The calls that release 0.3 adds to those of fill.sql.

-- A call that was matched to its step.
select mend.create_queue('tours'), mend.enqueue('tours', '{"to": "Bern"}');
call take('tours', 'matched');
select mend.start_step(task_id, token, 'flight', 1, 'Bern') from leases where name = 'matched';
select mend.report_step(task_id, token, 'flight', '"F-9"') from leases where name = 'matched';
