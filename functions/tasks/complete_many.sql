create or replace function mend.complete_many(
    task_ids bigint[],
    tokens bigint[],
    results jsonb[] default null,
    costs numeric[] default null
) returns table (task_id bigint, state text)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    batch record;
    done boolean[] := array_fill(false, array[least(coalesce(cardinality(task_ids), 0), 10000)]);
    place integer;
begin
    for batch in
        select * from mend._lock_leases(
            task_ids, tokens, array[mend._count(results, 'results'), mend._count(costs, 'costs')])
    loop
        perform mend._check_documents(results, 'a result');
        perform mend._succeed(
            mend._queue_by_id(batch.queue_id), batch.task_ids,
            case when results is not null then mend._at(results, batch.places) end,
            case when costs is not null
                then array(select mend._amount(c, 'a cost') from unnest(mend._at(costs, batch.places)) c)
            end);
        foreach place in array batch.places loop
            done[place] := true;
        end loop;
    end loop;

    return query
    select u.id, case when u.is_done then 'succeeded' else 'lease_lost' end from unnest(task_ids, done) u (id, is_done);
end;
$$;

comment on function mend.complete_many is
'`complete` for up to 10,000 tasks. Returns a row for each, in order: `succeeded`, or `lease_lost` for '
'one whose token is old, which does not stop the others. Role: worker.';
