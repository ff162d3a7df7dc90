-- A queue's row has its policy's waits ready. A queue with a policy for some other step works each one out instead.
begin;
select no_plan();
set local client_min_messages = error;

create temporary table cases as
select q, backoff, max_age, q || ' ' || backoff || ' ' || max_age as queue
from unnest('{ready,worked}'::text[]) as q, unnest('{fixed,linear,exponential}'::text[]) as backoff,
    unnest('{0,5h,9000h}'::text[]) as max_age;

select
    mend.create_queue(queue),
    mend.set_policy(queue, max_attempts => 23, backoff => backoff, jitter => 0, max_age => max_age::interval + '1s'),
    mend.enqueue(queue)
from cases;
select mend.set_policy(queue, step => 'other', max_attempts => 1) from cases where q = 'worked';
select results_eq(
    $$ select distinct c.q, cardinality(s.waits) from cases c join mend._queue s on s.name = c.queue order by 1 $$,
    $$ values ('ready', 20), ('worked', null) $$, 'only one of each pair has them ready'
);

do $$
begin
    for round in 1 .. 23 loop
        perform mend.fail(l.task_id, l.token, case when round = 3 then 'HTTP 429' else 'HTTP 503' end)
        from cases c, mend.claim(c.queue) l where round <> 3 or c.backoff = 'linear';
        perform test.advance('1 hour');
    end loop;
end;
$$;

create temporary view written as
select
    c.q, c.backoff, c.max_age, to_jsonb(t) - '{task_id,queue_id,incident_id}'::text[] as task,
    to_jsonb(f) - 'fingerprint' - '{task_id,queue_id}'::text[] as failure
from cases as c
inner join mend._queue as s on c.queue = s.name
inner join mend._task as t on s.queue_id = t.queue_id
inner join mend._failure as f on t.task_id = f.task_id;

select cmp_ok((select count(*) from written where q = 'ready'), '>', 80::bigint, 'there is something to compare');
select bag_eq(
    $$ select backoff, max_age, task, failure from written where q = 'ready' $$,
    $$ select backoff, max_age, task, failure from written where q = 'worked' $$,
    'both wrote the same'
);

select * from finish();
rollback;
