-- Times a scan from the start of the due index, and makes or drops the note; see mend._low_water_setting.
create or replace function mend._sound_low_water(queue bigint) returns double precision[]
language plpgsql as $$
declare
    started_at constant timestamptz := mend.now();
    first_due constant timestamptz := mend._first_due(queue, '-infinity', started_at);
    took constant interval := mend.now() - started_at;
    is_pinned constant boolean := took >= interval '200 us' and mend._has_old_snapshot();
    note float8[];
begin
    -- Otherwise a slow scan of a small index says only that the machine was busy.
    if is_pinned or (took >= interval '200 us' and pg_relation_size('mend._task_due') > 1048576) then
        -- Whole scans then take a fiftieth of the time.
        note := array[
            date_part('epoch', first_due - interval '20 ms'), date_part('epoch', started_at + least(took * 50, '10 s')),
            is_pinned::integer];
    end if;
    perform set_config(mend._low_water_setting(queue), coalesce(note::text, ''), false);
    return note;
end;
$$;
