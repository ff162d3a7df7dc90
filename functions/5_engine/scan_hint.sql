-- Moves a connection's mark up to the first due task, and returns where its scan may start.
-- A claim's last look starts from the beginning, unless an old snapshot would make every idle claim slow.
create or replace function mend._advance_scan_hint(queue bigint, is_last_scan boolean) returns timestamptz
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    note jsonb := mend._scan_hint(queue)::jsonb;
    first_due timestamptz;
begin
    if (note ->> 'lapses_at')::timestamptz <= now then
        note := mend._measure_scan_hint(queue);
    end if;
    if note is null or (is_last_scan and not (note -> 'is_pinned')::boolean) then
        return timestamptz '-infinity';
    end if;

    -- The margin catches the usual task, which commits just after the time that it is due.
    first_due := mend._first_due(queue, (note ->> 'starts_at')::timestamptz - interval '20 ms', now);
    perform set_config(mend._scan_hint_setting(queue), (note || jsonb_build_object('starts_at', first_due))::text, false);
    return first_due;
end;
$$;

-- The note as JSON text, or null; see mend._measure_scan_hint.
create or replace function mend._scan_hint(queue bigint) returns text
language sql stable as $$
    select nullif(current_setting(mend._scan_hint_setting(queue), true), '');
$$;

-- Times a scan from the start of the due index, and makes or drops the note; see mend._scan_hint_setting.
create or replace function mend._measure_scan_hint(queue bigint) returns jsonb
language plpgsql as $$
declare
    started_at constant timestamptz := mend.now();
    first_due constant timestamptz := mend._first_due(queue, '-infinity', started_at);
    took constant interval := mend.now() - started_at;
    is_pinned boolean;
    note jsonb;
begin
    if took >= interval '200 us' then
        -- An old snapshot keeps finished work in the index, however often it is vacuumed.
        is_pinned := exists (
                select from pg_stat_get_activity(null) a where greatest(age(a.backend_xmin), age(a.backend_xid)) > 1000)
            or exists (select from pg_get_replication_slots() s where age(s.xmin) > 1000)
            or exists (select from pg_prepared_xact() p where age(p.transaction) > 1000);
        -- With neither of these, a slow scan says only that the machine was busy.
        if is_pinned or pg_relation_size('mend._task_due') > 1048576 then
            -- Whole scans then take a fiftieth of the time.
            note := jsonb_build_object(
                'starts_at', first_due, 'lapses_at', started_at + least(took * 50, '10 s'), 'is_pinned', is_pinned);
        end if;
    end if;
    perform set_config(mend._scan_hint_setting(queue), coalesce(note::text, ''), false);
    return note;
end;
$$;

-- When the longest due task of a queue came due, looking no further back than `since`. With none, `now`.
create or replace function mend._first_due(queue bigint, since timestamptz, now timestamptz) returns timestamptz
language plpgsql stable as $$
begin
    return coalesce((
        select t.run_at from mend._task t
        where t.queue_id = queue and t.closed_at is null and t.run_at between since and now
        order by t.run_at
        limit 1
    ), now);
end;
$$;

-- Until vacuum comes, finished work lies at the start of the due index, and every claim has to step over it.
-- A connection that finds this slow notes how far the queue has got, and starts its next scans there.
-- A task can still commit below that mark, so the note lapses within seconds.
--
-- This names the session setting that holds the note. It is only a hint.
-- Without it, as on the next connection of a pool, a claim scans from the start.
create or replace function mend._scan_hint_setting(queue bigint) returns text
language sql stable as $$
    select 'mend.scan_hint_' || queue::text;
$$;
