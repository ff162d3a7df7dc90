-- The calls that release 0.3 adds to those of fill.sql.

-- A call that was matched to its step.
select mend.create_queue('tours'), mend.enqueue('tours', '{"to": "Bern"}');
call take('tours', 'matched');
select mend.start_step(task_id, token, 'flight', 1, 'Bern') from leases where name = 'matched';
select mend.report_step(task_id, token, 'flight', '"F-9"') from leases where name = 'matched';

-- A lease that was renewed while its task was locked. One connection cannot bring that about by public calls.
insert into mend._pending_renewal (token, ends_at) select max(token), mend.now() + '1 minute' from mend._task;

-- A run that has yet to take up a cancelled item's charge, and whose hold was lifted.
create table leaflets (id integer primary key);
insert into leaflets values (1), (2);
select mend.create_sweep('leaflets', 'leaflets');
insert into leases (name, task_id, token)
select 'leaflet ' || key, task_id, token from mend.next_items(mend.start_run('leaflets', item_cost => 1), 2);
select mend.cancel(task_id) from leases where name = 'leaflet 1';
select mend.fail(task_id, token, 'HTTP 429', retry_after => '1 hour') from leases where name = 'leaflet 2';
select mend.resume('leaflets');

select mend.set_dashboard_url('https://mend.example.com');

-- A route, and a page that pg_net has yet to answer. The public calls would need pg_net.
insert into mend._route values ('lead', 'https://example.com/hook', 'json');
insert into mend._request select max(task_id), 1, 1, 'lead', mend.now() from mend._task;
