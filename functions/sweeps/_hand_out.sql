-- Leases up to `wanted` of a page of source rows: those whose standing is the run's pass. Moves the
-- run's bookmark past what it has looked at, or to the next pass if that was the source's last page.
-- `is_held` says that a gate turned a row away. That stops the run unless this call `has_items` for it.
create or replace function mend._hand_out(
    run bigint,
    items mend._item[],
    wanted integer,
    is_last_page boolean,
    has_items boolean,
    out handed mend.claimed[],
    out pass text,
    out bookmark text[],
    out is_held boolean
)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run, must_be_running => true);
    q mend._queue := mend._queue_by_id(r.queue_id);
    gates mend._gate[];
    room mend._room;
    eligible record;
    outdated bigint[];
    taken integer := 0;
    last_seen mend._item;
begin
    q.org := r.org;
    q.site := r.site;
    pass := r.pass;
    bookmark := r.bookmark;

    select
        count(*)::integer as total, array_agg(s.key) as keys, array_agg(s.version) as versions,
        array_agg(s.place::integer) as places, array_agg(s.open_task_id) as open_task_ids
    into eligible
    from (
        select * from mend._standings(r, items, (mend._policy_for(q, null, null, r.org, r.site)).delay, mend.now()) x
        where x.standing = r.pass
        limit wanted
    ) s;

    -- The gates are asked only for rows that want to go, so a run with nothing left is not held.
    if eligible.total > 0 then
        gates := mend._gates(mend._queue_by_id(r.queue_id), r.org, r.site, '{""}', false);
        room := mend._room(gates, eligible.total);
        taken := room.slots;
    end if;
    is_held := taken < eligible.total;

    if taken > 0 then
        outdated := array_remove(eligible.open_task_ids[1:taken], null);
        if outdated <> '{}' then
            perform mend._close(array(
                select t.task_id from mend._task t
                where t.task_id = any (outdated) and t.state in ('waiting', 'dead')
                    and mend._covers(array[mend._scope(r.org, r.site)], t.org, t.site)
                for update skip locked
            ), 'cancelled', 'Its row changed.');
        end if;
        handed := array(
            select l from mend._insert_leased(q, run, eligible.keys[1:taken], eligible.versions[1:taken]) l);
        perform mend._pass(gates, array(select h.task_id from unnest(handed) h));
    end if;

    if is_held then
        if not has_items and coalesce(cardinality(handed), 0) = 0 then
            perform mend._note_hold(run, room);
        end if;
        last_seen := items[eligible.places[taken + 1] - 1];
        if last_seen.key is null then
            return;
        end if;
    elsif taken = wanted and eligible.places[taken] < cardinality(items) then
        last_seen := items[eligible.places[taken]];
    elsif not is_last_page then
        last_seen := items[cardinality(items)];
    else
        pass := case r.pass when 'new' then 'due' else 'new' end;
    end if;
    bookmark := case when last_seen.key is not null then array[last_seen.sort_value, last_seen.key] end;
    update mend._run s set pass = _hand_out.pass, bookmark = _hand_out.bookmark where s.run_id = run;
end;
$$;
