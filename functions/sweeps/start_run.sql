create or replace function mend.start_run(
    queue text,
    environment text default null,
    budget numeric default null,
    item_cost numeric default null,
    time_limit interval default null,
    org text default null,
    site text default null
) returns bigint
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'worker', org, site);
    moment constant timestamptz := mend.now();
    id bigint;
begin
    perform mend._require_door(q, 'sweep');
    perform mend._require(
        s.org_column is null or q.org is not null, 'org', org, 'given, since this sweep has an org_column')
    from mend._source s
    where s.queue_id = q.queue_id;

    perform mend._abandon_runs(array[mend._scope(q.org, q.site)], q.queue_id);
    insert into mend._run (queue_id, org, site, job, environment, started_at, active_at, ends_at, budget, item_cost)
    values (
        q.queue_id, q.org, q.site, queue, mend._name(environment, 'environment'), moment, moment,
        moment + mend._span(time_limit, 'time_limit'), mend._amount(budget, 'budget'),
        coalesce(mend._amount(item_cost, 'item_cost'), 0))
    returning run_id into id;
    return id;
end;
$$;

comment on function mend.start_run is
'Starts a run of a sweep and returns its id. `item_cost` is reserved against `budget` for each item '
'handed out, and settled by `complete` or `fail`. After `time_limit` it hands out no more. Role: worker.';
