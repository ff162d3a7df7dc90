-- The scan start hint, which lets a claim skip the dead entries at the start of the index _task_due. Until vacuum
-- removes them, the entries of finished tasks lie there, and every claim has to step over them. A connection whose
-- scans are slow saves the run_at of the first due task in a session setting, and starts later scans from there. A task
-- can still commit with an earlier run_at, so the hint lapses within ten seconds. Without a hint, as on another
-- connection of a pool, a claim scans from the start. `claim` and mend._pick enter through mend._advance_scan_hint.

-- Moves this connection's hint up to the first due task, and returns the run_at from which to scan. A claim's last scan
-- ignores the hint, so that no due task is missed. The exception is while an old snapshot keeps vacuum from removing
-- dead entries (is_pinned), when a whole scan would make every idle claim slow.
create or replace function mend._advance_scan_hint(queue bigint, is_last_scan boolean) returns timestamptz
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    hint jsonb := mend._scan_hint(queue)::jsonb;
    first_due timestamptz;
begin
    if (hint ->> 'lapses_at')::timestamptz <= now then
        hint := mend._measure_scan_hint(queue);
    end if;
    if hint is null or (is_last_scan and not (hint -> 'is_pinned')::boolean) then
        return timestamptz '-infinity';
    end if;

    -- A task usually commits just after its run_at, so it can appear slightly before the hint. The margin finds it.
    first_due := coalesce(mend._first_due(queue, (hint ->> 'starts_at')::timestamptz - interval '20 ms', now), now);
    perform set_config(
        mend._scan_hint_setting(queue), (hint || jsonb_build_object('starts_at', first_due))::text, false);
    return first_due;
end;
$$;

-- This connection's hint for a queue as JSON text, or null if it has none.
create or replace function mend._scan_hint(queue bigint) returns text
language sql stable as $$
    select nullif(current_setting(mend._scan_hint_setting(queue), true), '');
$$;

-- Times a scan from the start of the queue's entries in _task_due. Saves and returns a hint if dead entries made the
-- scan slow, and otherwise clears the hint and returns null.
create or replace function mend._measure_scan_hint(queue bigint) returns jsonb
language plpgsql as $$
declare
    started_at constant timestamptz := mend.now();
    first_due constant timestamptz := coalesce(mend._first_due(queue, '-infinity', started_at), started_at);
    took constant interval := mend.now() - started_at;
    is_pinned boolean;
    hint jsonb;
begin
    if took >= interval '200 us' then
        -- An old snapshot keeps dead entries in the index, however often it is vacuumed.
        is_pinned := exists (
                select from pg_stat_get_activity(null) a where greatest(age(a.backend_xmin), age(a.backend_xid)) > 1000)
            or exists (select from pg_get_replication_slots() s where age(s.xmin) > 1000)
            or exists (select from pg_prepared_xact() p where age(p.transaction) > 1000);
        -- With no old snapshot and a small index, a slow scan means only that the machine was busy.
        if is_pinned or pg_relation_size('mend._task_due') > 1048576 then
            -- The hint lasts fifty times as long as the scan took, so whole scans take about a fiftieth of the time.
            hint := jsonb_build_object(
                'starts_at', first_due, 'lapses_at', started_at + least(took * 50, '10 s'), 'is_pinned', is_pinned);
        end if;
    end if;
    perform set_config(mend._scan_hint_setting(queue), coalesce(hint::text, ''), false);
    return hint;
end;
$$;

-- The run_at of a queue's longest due task, searching no further back than `since`. Null if there is none.
create or replace function mend._first_due(queue bigint, since timestamptz, now timestamptz) returns timestamptz
language plpgsql stable as $$
begin
    return (
        select t.run_at from mend._task t
        where t.queue_id = queue and t.closed_at is null and t.run_at between since and now
        order by t.run_at
        limit 1
    );
end;
$$;

-- The name of the session setting that stores a queue's hint. See "Session settings" in docs/CONTRIBUTING.md.
create or replace function mend._scan_hint_setting(queue bigint) returns text
language sql stable as $$
    select 'mend.scan_hint_' || queue::text;
$$;

-- The name of the session setting that stores where mend._pick ran out of time among tasks that it may not take. Which
-- tasks those are depends on these arguments, so each combination has its own bookmark.
create or replace function mend._bookmark_setting(queue bigint, scopes text[], may_take_suspect boolean) returns text
language sql stable as $$
    select 'mend.bookmark_' || md5(concat(queue, scopes, may_take_suspect));
$$;

-- Where the first scan of a claim starts.
create or replace function mend._scan_start(queue bigint) returns timestamptz
language sql as $$
    select case
        when mend._scan_hint(queue) is null then '-infinity'
        else mend._advance_scan_hint(queue, is_last_scan => false)
    end;
$$;

-- A slow claim may have stepped over many dead index entries, so this measures a hint unless there is one.
create or replace function mend._hint_after_slow_claim(queue bigint) returns void
language plpgsql as $$
begin
    perform mend._measure_scan_hint(queue) where mend._scan_hint(queue) is null;
end;
$$;
