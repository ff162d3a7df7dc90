begin;
select no_plan();

create table jobs (id integer primary key, status text, org text);
select mend.attach('jobs', 'jobs', org_column => 'org');
create table plain (id integer primary key, status text);
select mend.attach('plain', 'plain');

create function pg_temp.successes(queue text) returns table (org text, successes bigint)
language sql as $$
    select c.partition_key, sum(c.successes)::bigint
    from mend._call_count as c inner join mend._queue as q on c.counter_id = -q.queue_id
    where q.name = queue group by 1 order by 1;
$$;

insert into plain select generate_series(1, 200), 'completed';
select results_eq(
    $$ select successes from pg_temp.successes('plain') $$, 'values (200::bigint)',
    'rows that are inserted done count once each'
);

select mend.set_breaker('jobs');
select pg_stat_get_xact_tuples_updated('mend._call_count'::regclass) as before \gset
insert into jobs select n, 'completed', 'org ' || n % 2 from generate_series(1, 201) as n;
select results_eq(
    $$ select org collate "default", successes from pg_temp.successes('jobs') $$,
    $$ values ('org 0', 100::bigint), ('org 1', 101) $$, 'and toward their own orgs'
);
select cmp_ok(
    pg_stat_get_xact_tuples_updated('mend._call_count'::regclass) - :before, '<', 10::bigint,
    'with a write for each counter, and not for each row'
);

select * from finish();
rollback;
