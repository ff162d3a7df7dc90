-- noqa: disable=RF05
begin;
select no_plan();
set local client_min_messages = error;

create table "Odd %s's" ("Shop" text, "Job Id" integer, state text, fault jsonb, primary key ("Shop", "Job Id"));
insert into "Odd %s's" select s, n, 'run', '{"says": "50% off", "status": 404}'
from unnest(array['a''s', 'b", "c']) as s, generate_series(1, 600) as n;
select mend.watch(
    'odd', '"Odd %s''s"', failed_when => $$state like 'fail%' -- a comment$$, done_when => $$state = 'ok'$$,
    error_from => $$fault ->> 'says'$$, retry_set => $$state = 'run'$$
);
update "Odd %s's" set state = 'failed' where "Job Id" > 1 or "Shop" = 'a''s';
select test.poll();
select is((select message from mend.dashboard where key = '["a''s", "1"]'), '50% off', 'a key of two columns');
select is(test.poll('2 min'), '{"requeued": 1199}', 'is requeued in sets');
update "Odd %s's" set state = 'ok' where "Job Id" = 1;
select is(test.poll(), '{"closed_as_done": 1}', 'and is closed only by its own row');

create table jobs (id integer primary key, lane text, tries integer default 0);
create table faults (job integer, message text, status integer);
create view troubled as select j.id, j.lane, f.message, f.status from jobs as j left join faults as f on j.id = f.job;
create function try_again(key text) returns void language sql as $$
    delete from faults where job = key::integer;
    update jobs set tries = tries + 1 where id = key::integer;
$$;
select
    mend.watch(
        lane, 'troubled', only_when => format('lane = %L', lane), failed_when => 'message is not null',
        error_from => 'message', http_status_from => 'status', retry_function => 'try_again(text)',
        deleted_means => 'done'
    )
from unnest('{fast,slow}'::text[]) as lane;
insert into jobs (id, lane) values (1, 'fast'), (2, 'slow'), (3, 'slow'), (4, 'other');
insert into faults values (1, 'no', 503), (2, 'no', 503), (3, 'no', 404), (4, 'no', 503);
select test.poll();
select results_eq(
    $$ select queue, key, class from mend.dashboard where queue in ('fast', 'slow') order by key $$,
    $$ values ('fast', '1', 'transient'), ('slow', '2', 'transient'), ('slow', '3', 'permanent') $$,
    'a view over a join, shared by two queues'
);
select test.poll('2 min');
select is(array(select tries from jobs order by id), '{1,1,0,0}', 'is requeued by a function, once for each row');
select throws_ok(
    $$ select mend.watch('all', 'troubled', failed_when => 'message is not null', retry_function => 'try_again') $$,
    'MN003', null, 'no two queues retry one row'
);

create table parts (id integer, org text, status text, doc jsonb, primary key (id, org)) partition by list (org);
create table parts_a partition of parts for values in ('a');
create table parts_b partition of parts default;
select mend.watch(
    'parts', 'parts', key_from => $$doc ->> 'name'$$, org_from => 'org', title_from => $$'Part ' || parts.id$$,
    failed_when => $$status = 'failed'$$, done_when => $$status = 'done'$$, retry_set => $$status = 'new'$$
);
select mend.set_policy('parts', org => 'b', delay => '1 hour');
insert into parts values (1, 'a', 'failed', '{"name": "x"}'), (1, 'b', 'failed', '{"name": "x"}');
select test.poll();
select test.poll('2 min');
select results_eq(
    $$ select t.org, t.key, t.title, p.status from mend.tasks t join parts p using (org) order by 1 $$,
    $$ values ('a', 'x', 'Part 1', 'new'), ('b', 'x', 'Part 1', 'failed') $$,
    'partitions, with a key that is an expression and repeats across orgs'
);

select * from finish();
rollback;
