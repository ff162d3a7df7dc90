create or replace function mend.log_run_stats(
    job text,
    started_at timestamptz,
    finished_at timestamptz,
    status text,
    environment text default null,
    counters jsonb default null,
    cost numeric default null,
    org text default null,
    site text default null
) returns bigint
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
declare
    scoped constant mend._queue := mend._scope_for('worker', org, site);
    counts constant jsonb := jsonb_strip_nulls(coalesce(mend._document(counters, 'counters'), '{}'));
    id bigint;
begin
    perform
        mend._require(coalesce(isfinite(started_at), false), 'started_at', started_at, 'a finite time'),
        mend._require(
            coalesce(isfinite(finished_at) and finished_at >= started_at, false),
            'finished_at', finished_at, 'no earlier than started_at'),
        mend._require(jsonb_typeof(counts) = 'object', 'counters', counts::text, 'an object of numbers');
    perform mend._require(
        case when jsonb_typeof(c.value) = 'number' then abs(c.value::numeric) <= 1e18 else false end,
        'counter ' || left(c.key, 200), c.value::text, 'a number')
    from jsonb_each(counts) c;

    insert into mend._run (
        queue_id, org, site, job, environment, status, started_at, active_at, finished_at,
        succeeded, failed, skipped_budget, cost, counters)
    values (
        -- A job named after a queue is kept as long as that queue's runs are.
        (
            select q.queue_id from mend._queue q
            where q.name = job and mend._covers(array[mend._scope(q.org, q.site)], scoped.org, scoped.site)
        ),
        scoped.org, scoped.site, mend._name(coalesce(job, ''), 'job'), mend._name(environment, 'environment'),
        mend._word(coalesce(status, ''), 'status', '{success,partial_success,failed,abandoned}'),
        started_at, finished_at, finished_at,
        coalesce((counts -> 'succeeded')::bigint, 0), coalesce((counts -> 'failed')::bigint, 0),
        coalesce((counts -> 'skipped_budget')::bigint, 0), coalesce(mend._amount(cost, 'cost'), 0), counts)
    returning run_id into id;
    return id;
end;
$$;

comment on function mend.log_run_stats is
'Records a whole run of a job that counts for itself, and returns its id. `counters` is any object of '
'numbers; `succeeded`, `failed` and `skipped_budget` among them fill those columns of `run_stats`. Role: '
'worker.';
