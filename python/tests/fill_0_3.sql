-- The calls that release 0.3 adds to those of fill.sql.

-- A call that was matched to its step.
select mend.create_queue('tours'), mend.enqueue('tours', '{"to": "Bern"}');
call take('tours', 'matched');
select mend.start_step(task_id, token, 'flight', 1, 'Bern') from leases where name = 'matched';
select mend.report_step(task_id, token, 'flight', '"F-9"') from leases where name = 'matched';

-- A lease that was renewed while its task was locked. One connection cannot bring that about by public calls.
insert into mend._pending_renewal (token, ends_at) select max(token), mend.now() + '1 minute' from mend._task;
