-- The rounds of a table's slow start follow the backlog behind its circuit, until a row fails.
begin;
select no_plan();

-- Polls, gives the requeued rows their outcomes, of which `failures` are failures, and returns how many there were.
create function pg_temp.play_round(later interval, failures integer default 0) returns integer
language plpgsql as $$
declare
    ids integer[];
begin
    perform test.poll(later);
    ids := array(select j.id from public.jobs j where j.status = 'pending');
    update public.jobs set status = 'completed' where id = any (ids[failures + 1:]);
    update public.jobs set status = 'failed' where id = any (ids[:failures]);
    return cardinality(ids);
end;
$$;

select test.jobs();
insert into jobs (id) select generate_series(10, 1500);
select mend.attach('jobs', 'jobs', error_column => 'error'), mend.set_breaker('jobs');
select mend.set_policy('jobs', jitter => 0);
update jobs set status = 'failed', error = 'HTTP 503';

select is(pg_temp.play_round('2 min'), 1, 'a probe goes first');
select is(pg_temp.play_round('1 min', failures => 1), 12, 'its success lets the cube root of the backlog follow');
select cmp_ok(pg_temp.play_round('1 min'), '<=', 22, 'after a round with a failure, a success lets only two');

select * from finish();
rollback;
