-- The calls for one task have statements of their own, for speed. They must write what the batch calls write.
begin;
select no_plan();

select test.queue(q, '1 min'), mend.set_breaker(q), mend.set_retry_budget(q) from unnest('{one,batch}'::text[]) as q;

create function pg_temp.written(queue text) returns jsonb language sql as $$
    select jsonb_build_array(
        to_jsonb(t) - '{task_id,queue_id}'::text[] || jsonb_build_object('token', t.token is not null),
        (
            select jsonb_agg(to_jsonb(f) - '{task_id,queue_id}'::text[] order by f.seq)
            from mend._failure as f
            where f.task_id = t.task_id
        ),
        (
            select jsonb_agg(array[c.successes, c.failures, c.retries] order by c.meter_id, c.bucket)
            from mend._tally as c
            where c.meter_id in (q.breaker_id, q.budget_id)
        )
    )
    from mend._queue as q
    inner join mend._task as t on q.queue_id = t.queue_id
    where q.name = queue;
$$;
create function pg_temp.agree(call text) returns text language sql as $$
    select is(pg_temp.written('one'), coalesce(pg_temp.written('batch'), '"nothing"'), call);
$$;
create temporary view leases as
select q.name as queue, t.task_id, t.token
from mend._queue as q
inner join mend._task as t on q.queue_id = t.queue_id;

select mend.enqueue('one', '{"n": 1}');
select mend.enqueue_many('batch', array['{"n": 1}'::jsonb]);
select pg_temp.agree('enqueue');

select mend.claim('one', 1, 'w'), mend.claim('batch', 2, 'w');
select pg_temp.agree('claim');

select mend.begin_step(task_id, token, 'send') from leases;
select results_eq(
    $$
    select o.state, o.class, o.attempt, o.retry_at, o.escalation_level
    from (select * from leases where queue = 'one') l,
        mend.fail(l.task_id, l.token, 'no', 'Oops', 'E1', 503, '2 min') o
    $$,
    $$
    select o.state, o.class, o.attempt, o.retry_at, o.escalation_level
    from (select * from leases where queue = 'batch') l,
        mend.fail_many(array[l.task_id], array[l.token], '{no}', 'Oops', 'E1', 503, '2 min') o
    $$,
    'the outcome of fail'
);
select pg_temp.agree('fail');

select test.advance('2 min');
select mend.claim('one', 1, 'w', '1 hour'), mend.claim('batch', 2, 'w', '1 hour');
select pg_temp.agree('claim of a retry');

select mend.complete(task_id, token, '7') from leases where queue = 'one';
select mend.complete_many(array[task_id], array[token], '{7}') from leases where queue = 'batch';
select pg_temp.agree('complete');
select is((select count(*) from mend.tasks where state = 'succeeded' and attempt = 1), 2::bigint, 'both ended');

select * from finish();
rollback;
