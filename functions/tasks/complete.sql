create or replace function mend.complete(
    task_id bigint, token bigint, result jsonb default null, cost numeric default null
)
returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    done record;
    t mend._task;
begin
    -- The everyday case; see "The hot path" in docs/architecture.md.
    if cost is null then
        done := mend._complete_one(task_id, token, mend._document(result, 'result'));
        if done.is_counted then
            perform mend._count_call(mend._queue_by_id(done.queue), done.org, done.site, done.step);
        end if;
        if done.queue is not null then
            return;
        end if;
    end if;

    t := mend._lock_lease(task_id, token);
    perform mend._succeed(
        mend._queue_by_id(t.queue_id), array[task_id], array[mend._document(result, 'result')],
        case when cost is not null then array[mend._amount(cost, 'cost')] end);
end;
$$;

comment on function mend.complete is
'Closes a leased task as `succeeded`. In a run, `cost` settles the item''s reservation; left out, it is '
'the run''s `item_cost`. Role: worker.';
