begin;
select no_plan();

create function pg_temp.start(name text, key_type text default 'integer') returns void language plpgsql as $$
begin
    execute format('create table %I (id %s primary key, n serial, org text, status text, error text)', name, key_type);
    perform mend.watch(
        name, name::regclass, failed_when => $w$status = 'failed'$w$, done_when => $w$status = 'done'$w$,
        error_from => 'error', org_from => 'org', retry_set => $w$status = 'new'$w$);
    perform mend.set_breaker(name, per => 'org');
end;
$$;
create function pg_temp.opened(queue text) returns text[] language sql as $$
    select array(select b.org from mend.breakers as b where b.name = queue and b.state <> 'closed' order by 1);
$$;

select pg_temp.start('calls');
select test.poll();
insert into calls (id, org, status, error)
select n, 'acme', case when n % 90 = 0 then 'failed' else 'done' end, 'HTTP 503' from generate_series(1, 500) as n;
select is(test.poll('10 s'), '{"failures_seen": 5}', 'five failures among hundreds of successes');
select is(pg_temp.opened('calls'), '{}', 'open no breaker');

insert into calls (id, org, status, error)
select
    n, case when n % 50 = 0 then 'globex' else 'acme' end, case when n % 50 = 0 then 'failed' else 'done' end,
    'HTTP 503'
from generate_series(501, 900) as n;
select test.poll('10 s');
select is(pg_temp.opened('calls'), '{globex}', 'one org''s successes do not hide the outage of another');

insert into calls (id, org, status, error)
select n, 'acme', case when n > 1400 then 'failed' else 'done' end, 'HTTP 503' from generate_series(901, 1406) as n;
select test.poll('10 s');
select is(pg_temp.opened('calls'), '{acme,globex}', 'nor do its own successes from before the outage');

select pg_temp.start('backlog');
insert into backlog (id, org, status) select generate_series(1, 5000), 'acme', 'new';
select test.poll();
update backlog set status = case when id % 90 = 0 then 'failed' else 'done' end, error = 'HTTP 503' where id <= 500;
select test.poll('10 s');
select is(pg_temp.opened('backlog'), '{}', 'successes count behind a long backlog');

select pg_temp.start('history');
insert into history (id, org, status) select generate_series(1, 6000), 'acme', 'done';
select test.poll('1 hour'), test.advance('5 min');
insert into history (id, org, status, error) select generate_series(6001, 6500), 'acme', 'failed', 'HTTP 403 Forbidden';
select test.poll('10 s');
select is(
    (
        select sum(c.successes) from mend._call_count as c, mend._queue as q
        where q.name = 'history' and c.counter_id = -q.queue_id and c.bucket > mend.now() - interval '3 min'
    ),
    null, 'old successes do not count when a flood of failures widens the read'
);

-- The exception block gives each call's rows a later transaction id.
create function pg_temp.run(jobs integer, outcome text) returns void language plpgsql as $$
begin
    insert into uuids (id, org, status, error)
    select gen_random_uuid(), 'acme', outcome, 'HTTP 503' from generate_series(1, jobs);
exception when unique_violation then
    raise;
end;
$$;
select pg_temp.start('uuids', 'uuid'), pg_temp.run(60000, 'done');
select test.poll('1 hour'), test.advance('5 min');
select pg_temp.run(20, 'failed'), pg_temp.run(80, 'done');
select test.poll('10 s');
select is(pg_temp.opened('uuids'), '{}', 'successes are found where the key says nothing of their order');
select pg_temp.run(300, 'done'), pg_temp.run(6, 'failed');
select test.poll('10 s');
select is(pg_temp.opened('uuids'), '{acme}', 'and so is an outage');

select * from finish();
rollback;
