-- Locks the due tasks that may start now, and takes them through their gates. Claims, sweeps and the poller all
-- come through here. Tasks that a gate turns away join its line, so the next call does not meet them again.
create or replace function mend._admit(
    q mend._queue, wanted integer, scopes text[], may_take_suspect boolean default false
) returns bigint[]
language plpgsql as $$
declare
    admitted bigint[] := array[]::bigint[];
    batch integer := wanted;
    picked bigint[];
    more_lines boolean;
    has_chosen_probes boolean := false;
    lane record;
    gates mend._gate[];
    room mend._room;
    taken bigint[];
begin
    if not q.has_gates or wanted <= 0 then
        return mend._pick(q, wanted, scopes, may_take_suspect);
    end if;
    -- Picking would hand late tasks to the watchdog, and a claim leaves a paused queue alone.
    if q.is_paused and exists (
        select from mend._pause p
        where p.queue_id = q.queue_id and p.scope = mend._scope(q.org, q.site) and p.paused_at is not null)
    then
        return admitted;
    end if;

    -- A few lines get their turn in every call, and the rest only if there is nothing else to do.
    more_lines := mend._serve_lines(q, wanted, scopes, wanted + 3) >= wanted + 3;
    picked := mend._pick(q, batch, scopes, may_take_suspect);

    <<rounds>>
    loop
        for lane in
            select
                t.org, t.site, t.step, t.failing_since is not null as is_retry, array_agg(t.task_id order by u.n) as ids
            from unnest(picked) with ordinality u (task_id, n)
            join mend._task t on t.task_id = any (array[u.task_id])
            group by 1, 2, 3, 4
            order by min(u.n)
        loop
            gates := mend._gates(q, lane.org, lane.site, array['', lane.step], lane.is_retry);
            taken := lane.ids[1:wanted - cardinality(admitted)];
            if gates <> '{}' then
                room := mend._room(gates, cardinality(lane.ids), admitted);
                if room.is_probing and room.slots > 0 and (room.gate).is_wide and not has_chosen_probes then
                    has_chosen_probes := true;
                    picked := mend._pick_probes(q, room, scopes);
                    batch := 0;
                    continue rounds;
                end if;

                taken := taken[1:room.slots];
                perform mend._pass(gates, taken, admitted);
                if room.slots < cardinality(lane.ids) then
                    -- A gate before the whole queue needs no line, since nothing could get past those who wait.
                    if (room.gate).is_wide then
                        return admitted || taken;
                    end if;
                    perform mend._line_up(q, room, lane.ids[room.slots + 1:]);
                end if;
            end if;
            admitted := admitted || taken;
            exit rounds when cardinality(admitted) >= wanted;
        end loop;

        if cardinality(picked) < batch then
            exit when not more_lines;
            more_lines := false;
            perform mend._serve_lines(q, wanted - cardinality(admitted), scopes, 1000);
        end if;
        -- Where some were turned away there are likely to be many.
        batch := least(greatest(batch, wanted)::bigint * 4, 10000)::integer;
        picked := mend._without(mend._pick(q, batch + cardinality(admitted), scopes, may_take_suspect), admitted);
    end loop;
    return admitted;
end;
$$;
