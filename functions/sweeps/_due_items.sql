-- Locks the failed, released and redriven items that may go out again, for the caller to look their rows up.
-- When there are fewer than wanted, the run moves on to its last pass, unless a gate is holding more.
create or replace function mend._due_items(
    run bigint, wanted integer, has_items boolean,
    out task_ids bigint[], out keys text[], out orgs text[], out is_held boolean
)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run, must_be_running => true);
    q constant mend._queue := mend._queue_by_id(r.queue_id);
    scopes constant text[] := array[mend._scope(r.org, r.site)];
    -- Asked first, since a gate may open at any moment.
    room mend._room := mend._room(mend._gates(q, r.org, r.site, '{""}', false), wanted);
    ids constant bigint[] := mend._admit(q, wanted, scopes);
    moment constant timestamptz := mend.now();
begin
    is_held := false;
    if cardinality(ids) < wanted and room.slots < wanted then
        is_held := exists (
            select from mend._task t
            where t.queue_id = q.queue_id and t.closed_at is null and t.run_at <= moment
                and t.state = 'waiting' and t.task_id <> all (ids) and mend._covers(scopes, t.org, t.site)
        ) or exists (
            -- Those in a line.
            select from mend._task t
            where t.queue_id = q.queue_id and t.closed_at is null and t.run_at = 'infinity'
                and t.state = 'waiting' and mend._covers(scopes, t.org, t.site));
    end if;

    -- Items that begin_step has put back wait at their step's limit.
    if cardinality(ids) < wanted and not is_held and q.has_limits then
        select 0, l.look_at, false, l.gate into room
        from mend._line l
        where l.queue_id = q.queue_id and (l.gate).kind = 'limit' and (l.gate).step is not null and exists (
            select from mend._parked p
            join mend._task t on t.task_id = any (array[p.task_id])
            where p.line_id = l.line_id and mend._covers(scopes, t.org, t.site)
            offset 0)
        order by l.look_at
        limit 1;
        is_held := found;
    end if;

    if is_held and not has_items and ids = '{}' then
        perform mend._note_hold(run, room);
    elsif not is_held and cardinality(ids) < wanted then
        update mend._run s set pass = 'rested', bookmark = null where s.run_id = run;
    end if;
    select array_agg(t.task_id), array_agg(t.key), array_agg(t.org) into task_ids, keys, orgs
    from unnest(ids) u (task_id)
    join mend._task t on t.task_id = any (array[u.task_id]);
end;
$$;
