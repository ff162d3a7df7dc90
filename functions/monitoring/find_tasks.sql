-- Arguments and columns share their names, which only an SQL function allows.
create or replace function mend.find_tasks(
    queue text default null,
    key text default null,
    state text default null,
    org text default null,
    containing text default null,
    max_tasks integer default 50
) returns table (
    task_id bigint, queue text, org text, site text, key text, state text, failures integer, run_at timestamptz,
    incident_id bigint, title text, payload jsonb, class text, message text, created_at timestamptz
)
language sql
security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off
as $$
    select
        t.task_id, (mend._queue_by_id(t.queue_id)).name, t.org, t.site, t.key, t.state, t.failures,
        case when t.state = 'waiting' then mend._due_at(t) end, nullif(t.incident_id, 0), t.title, t.payload, f.class,
        mend._headline(f.message, f.error_type), t.created_at
    from mend._find_tasks(
        find_tasks.queue, find_tasks.key, find_tasks.state, find_tasks.org, containing, max_tasks
    ) as t
    left join lateral (
        select * from mend._failure as s where s.task_id = t.task_id and s.seq = t.failures limit 1
    ) as f on true
    order by t.task_id desc;
$$;

comment on function mend.find_tasks is
'The newest `max_tasks` tasks, open or closed, that match every filter, each with one line of its last error. '
'`containing` looks in the key, title, payload and last error, in any case. It may read every task. Role: viewer.';
