begin;
select no_plan();

select test.queue('q');
create function pg_temp.alerts() returns text[] language sql as $$
    -- The first alert of each incident. Those that take the place of an expired one have no key.
    select array(select state from mend.tasks where queue = 'mend.alerts' and key is not null order by task_id);
$$;

select test.bury('q', 'a', 'raised before the setting');
select mend.set_policy('mend.alerts', max_age => '1 day', max_attempts => 3);
select test.bury('q', 'b', 'and after it');
select test.poll('23 hours');
select is(pg_temp.alerts(), '{waiting,waiting}', 'an alert waits for its max_age');
select test.poll('1 hour');
select is(pg_temp.alerts(), '{cancelled,cancelled}', 'and no longer, whenever that was set');

select test.bury('q', 'c', 'a third cause');
select mend.set_policy('mend.alerts', max_age => '10 days');
select test.poll('9 days');
select is((pg_temp.alerts())[3], 'waiting', 'a longer one is kept too');
select test.poll('1 day');
select is((pg_temp.alerts())[3], 'cancelled', 'to its end');

select test.bury('q', 'd', 'an org''s cause', org => 'acme'), test.bury('q', 'e', 'and another''s', org => 'globex');
select mend.set_policy('mend.alerts', max_age => '1 hour', org => 'acme');
select test.poll('1 hour');
select is((pg_temp.alerts())[4:], '{cancelled,waiting}', 'an org can have its own');

select * from finish();
rollback;
