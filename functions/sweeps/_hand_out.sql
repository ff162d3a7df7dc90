-- Leases up to `wanted` of a page of source rows: those whose standing is the run's pass. Moves the
-- run's bookmark past what it has looked at, or to the next pass if that was the source's last page.
create or replace function mend._hand_out(
    run bigint,
    items mend._item[],
    wanted integer,
    is_last_page boolean,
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
    chosen record;
    last_seen mend._item;
begin
    gates := mend._gates(q, r.org, r.site, '{""}', false);
    room := mend._room(gates, wanted);
    is_held := (room.gate).kind is not null;
    wanted := room.slots;
    q.org := r.org;
    q.site := r.site;
    pass := r.pass;
    bookmark := r.bookmark;
    if wanted = 0 then
        update mend._run s
        set resumes_at = room.opens_at, stop_reason = case (room.gate).kind
            when 'circuit' then 'breaker' when 'pause' then 'paused' else 'limit' end
        where s.run_id = run and is_held;
        return;
    end if;

    select
        array_agg(s.key) as keys, array_agg(s.version) as versions, max(s.place) as last_place,
        array_remove(array_agg(s.open_task_id), null) as outdated
    into chosen
    from (
        select * from mend._standings(r, items, (mend._policy_for(q, null, null, r.org, r.site)).delay, mend.now()) x
        where x.standing = r.pass
        limit wanted
    ) s;

    if chosen.outdated <> '{}' then
        perform mend._close(array(
            select t.task_id from mend._task t
            where t.task_id = any (chosen.outdated) and t.state in ('waiting', 'dead')
                and mend._covers(array[mend._scope(r.org, r.site)], t.org, t.site)
            for update skip locked
        ), 'cancelled', 'Its row changed.');
    end if;

    if chosen.keys is not null then
        handed := array(select l from mend._insert_leased(q, run, chosen.keys, chosen.versions) l);
        perform mend._pass(gates, array(select h.task_id from unnest(handed) h));
    end if;
    is_held := is_held and cardinality(handed) = wanted;

    if cardinality(chosen.keys) = wanted and chosen.last_place < cardinality(items) then
        last_seen := items[chosen.last_place];
    elsif not is_last_page then
        last_seen := items[cardinality(items)];
    else
        pass := case r.pass when 'new' then 'due' else 'new' end;
    end if;
    bookmark := case when last_seen.key is not null then array[last_seen.sort_value, last_seen.key] end;
    update mend._run s set pass = _hand_out.pass, bookmark = _hand_out.bookmark where s.run_id = run;
end;
$$;
