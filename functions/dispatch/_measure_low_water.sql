-- Times a scan from the start of the due index, and makes or drops the note; see mend._low_water_setting.
create or replace function mend._measure_low_water(queue bigint) returns jsonb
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
                'mark', first_due, 'lapses_at', started_at + least(took * 50, '10 s'), 'is_pinned', is_pinned);
        end if;
    end if;
    perform set_config(mend._low_water_setting(queue), coalesce(note::text, ''), false);
    return note;
end;
$$;
