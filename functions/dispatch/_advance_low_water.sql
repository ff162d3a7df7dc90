-- Moves a connection's mark up to the first due task, and returns where its scan may start.
-- A claim's last look starts from the beginning, unless an old snapshot would make every idle claim slow.
create or replace function mend._advance_low_water(queue bigint, is_last_look boolean) returns timestamptz
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    note jsonb := mend._low_water_note(queue)::jsonb;
    first_due timestamptz;
begin
    if (note ->> 'lapses_at')::timestamptz <= moment then
        note := mend._measure_low_water(queue);
    end if;
    if note is null or (is_last_look and not (note -> 'is_pinned')::boolean) then
        return timestamptz '-infinity';
    end if;

    -- The margin catches the usual task, which commits just after the time that it is due.
    first_due := mend._first_due(queue, (note ->> 'mark')::timestamptz - interval '20 ms', moment);
    perform set_config(mend._low_water_setting(queue), (note || jsonb_build_object('mark', first_due))::text, false);
    return first_due;
end;
$$;
