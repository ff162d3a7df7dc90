create or replace function mend.fail_many(
    task_ids bigint[],
    tokens bigint[],
    messages text[],
    error_type text default null,
    code text default null,
    http_status integer default null,
    retry_after interval default null,
    class text default null,
    step text default null,
    costs numeric[] default null
) returns setof mend.outcome
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    batch record;
    q mend._queue;
    outcomes mend.outcome[];
    places integer[];
begin
    for batch in
        select * from mend._lock_leases(
            task_ids, tokens, array[mend._count(messages, 'messages'), mend._count(costs, 'costs')])
    loop
        q := mend._queue_by_id(batch.queue_id);
        places := places || batch.places;
        outcomes := outcomes || mend._fail(q, array(
            select mend._error(
                q, u.task_id, u.message, error_type, code, http_status, retry_after, class, step, null, u.cost)
            from unnest(task_ids, messages, costs) with ordinality u (task_id, message, cost, place)
            where u.place in (select unnest(batch.places))
        ));
    end loop;

    return query
    select u.task_id, coalesce(o.state, 'lease_lost'), o.class, o.attempt, o.retry_at, o.escalation_level
    from unnest(task_ids) with ordinality u (task_id, place)
    left join unnest(outcomes) o on o.task_id = u.task_id and u.place in (select unnest(places))
    order by u.place;
end;
$$;

comment on function mend.fail_many is
'`fail` for up to 10,000 tasks; the other details of the error apply to all. Returns an outcome for each, '
'in order. One whose token is old has the state `lease_lost`, and does not stop the others. Role: worker.';
