begin;
select no_plan();

create function pg_temp.stalled_orgs() returns text[]
language sql set enable_seqscan = off as $$
    select array(
        select coalesce(s.org, 'all') from mend._queue as q cross join mend._stalls(q, '{""}') as s
        where q.name = 'drip'
    );
$$;

-- The longest due task sends its mail and then sleeps.
create function pg_temp.work_one() returns void
language sql as $$
    select mend.checkpoint(task_id, token, 'mail'), mend.sleep(task_id, token, 'trial', '30 days')
    from mend.claim('drip');
$$;

select test.queue('drip'), mend.enqueue('drip', org => 'a') from generate_series(1, 9);
select test.advance('22 hours'), pg_temp.work_one(), test.advance('22 hours');
select is(pg_temp.stalled_orgs(), '{}', 'a backlog whose tasks save a step and sleep is moving');
select test.advance('2 hours');
select is(pg_temp.stalled_orgs(), '{all}', 'until no step has been saved for stalled_after');
select mend.cancel(max(task_id)) from mend.tasks where queue = 'drip';
select is(pg_temp.stalled_orgs(), '{all}', 'a cancellation does not show that a worker is there');
select pg_temp.work_one();
select is(pg_temp.stalled_orgs(), '{}', 'one more step does');

select mend.enqueue('drip', org => 'b'), test.advance('1 hour'), pg_temp.work_one();
select test.advance('24 hours'), pg_temp.work_one();
select is(pg_temp.stalled_orgs(), '{b}', 'an org is passed over while another saves steps');

select * from finish();
rollback;
