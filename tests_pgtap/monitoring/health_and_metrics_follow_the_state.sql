-- Each check fails when it should, and the gauges count.
begin;
select no_plan();

create function pg_temp.failing() returns text[] language sql as $$
    select array(select name from mend.health() where not ok);
$$;

select is(
    array(select name from mend.health()),
    '{poller,overdue,stalled,retention,sources,looks,alerts,snapshot,bloat,privileges,functions,sequences}',
    'these are the checks'
);
select is(pg_temp.failing(), '{poller}', 'a poller that never ran fails its check');
select test.poll();
select is(pg_temp.failing(), '{}', 'and passes once it has');

select test.queue(e'a"b\\c\nd'), test.queue('q'), mend.set_breaker('q');
select mend.report_failure('q', 'k', 'HTTP 503'), test.bury('q', 'd');
select ok(strpos(mend.metrics(), line || e'\n') > 0, line)
from
    unnest(array[
        'pg_mend_tasks{queue="q",state="dead"} 1', 'pg_mend_tasks{queue="a\"b\\c\nd",state="waiting"} 0',
        'pg_mend_recent_failures{queue="q",class="transient"} 1', 'pg_mend_incidents{queue="q",state="open"} 1',
        'pg_mend_breaker_open{name="q"} 0', 'pg_mend_health_ok{check="poller"} 1'
    ]) as line;

select test.advance('20 min');
select is(pg_temp.failing(), '{poller,overdue,alerts}', 'left alone, retries and alerts become overdue');
select is(
    array(select failures from mend.failure_counts('q', '1 hour', 4)), '{0,0,2,0}',
    'failures are counted over time'
);

create role elsewhere login;
select mend.grant_access('elsewhere', 'worker'), test.jobs();
grant all on jobs to elsewhere;
select mend.attach('jobs', 'jobs', run_as => 'elsewhere');
update jobs set status = 'failed' where id = 1;
select is(test.poll('2 min'), '{"no_poller: elsewhere": 1}', 'a poll names a role that has due work and no poller');
select alike(
    (select detail from mend.health() where name = 'poller' and not ok), 'role elsewhere has due work in jobs%',
    'as does health'
);

select * from finish();
rollback;
