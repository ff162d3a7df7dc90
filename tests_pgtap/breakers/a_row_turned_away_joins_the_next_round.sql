-- A row that fails in a slow start waits for the circuit, and not for another backoff.
begin;
select no_plan();

create function pg_temp.end_requeued(outcome text, message text default null) returns void
language plpgsql as $$
begin
    update public.jobs set status = outcome, error = message
    where id = (select min(j.id) from public.jobs j where j.status = 'pending');
end;
$$;

create function pg_temp.last_wait() returns interval
language sql as $$
    select f.retry_at - f.failed_at from mend._failure as f order by f.failed_at desc limit 1;
$$;

select test.jobs();
select mend.attach('jobs', 'jobs', error_column => 'error'), mend.set_breaker('jobs');
select mend.set_policy('jobs', jitter => 0);
update jobs set status = 'failed', error = 'HTTP 503';

select test.poll('2 min'), pg_temp.end_requeued('failed', 'HTTP 503');
select is(pg_temp.last_wait(), '2 min', 'a probe that fails while the dependency is down has its backoff');
select test.poll('1 min'), pg_temp.end_requeued('completed');
select test.poll('1 min'), pg_temp.end_requeued('failed', 'HTTP 503');
select is(pg_temp.last_wait(), '30 s', 'once it has answered, a row that fails is due by the next poll');
select test.advance('1 s'), pg_temp.end_requeued('failed', 'boom');
select is(pg_temp.last_wait(), '2 min', 'unless its error may be a bug');

select * from finish();
rollback;
