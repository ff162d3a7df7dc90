begin;
select no_plan();
set local client_min_messages = error;

select test.queue(q), mend.enqueue(q, key => q, deadline => '1 min') from unnest('{broken,sound}'::text[]) as q;

create function pg_temp.refuse() returns trigger language plpgsql as $$ begin raise 'not this one'; end $$;
create trigger refuse before update on mend._task
for each row when (old.key = 'broken') execute function pg_temp.refuse();

select is(
    test.poll('50 s'), '{"deadline_warned": 1, "skipped: deadline_warned: not this one": 0}',
    'a maintenance job that fails in one queue is reported, and done in the other'
);
select is(test.poll('10 s'), '{"expired": 1, "skipped: expired: not this one": 0}', 'and so is the watchdog');
select is(test.state('sound'), 'dead', 'whose deadline is kept');

select * from finish();
rollback;
