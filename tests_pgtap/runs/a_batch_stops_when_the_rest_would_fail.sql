-- should_stop_batch, after each kind of failure. Each has an org of its own, since a hold covers an org's runs.
begin;
select no_plan();
\ir ../access/tenants.psql

create function pg_temp.stops_after(class text, org text) returns boolean
language sql as $$
    select mend.start_run('stories', org => org);
    select mend.fail(i.task_id, i.token, 'boom', class => class, retry_after => '10 s')
    from mend.next_items(test.run(), 1) as i;
    select mend.should_stop_batch(test.run());
$$;

select test.stories(9);
select is(pg_temp.stops_after(c, c), false, c || ' is one item''s trouble')
from unnest('{transient,permanent}'::text[]) as c;
select is(pg_temp.stops_after(c, c), true, c || ' stops the batch') from unnest('{quota,rate_limited}'::text[]) as c;
select is(pg_temp.stops_after('auth', 'acme'), true, 'and so does auth');

select is(test.answer('acme_admin', format('select mend.should_stop_batch(%s)', test.run())), 'true', 'its tenant');
select is(test.code('globex_admin', format('select mend.should_stop_batch(%s)', test.run())), 'MN002', 'no other');

select mend.start_run('stories', budget => 1, item_cost => 1), test.items(5);
select is((select stop_reason from mend.run_stats where run_id = test.run()), 'budget', 'a run has spent its budget');
select is(mend.should_stop_batch(test.run()), false, 'and goes on with the items that it has reserved for');

select * from finish();
rollback;
