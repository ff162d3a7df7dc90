-- Where a scan of the due index may start, on a connection that has a note; see mend._low_water_setting.
-- A claim's last look starts from the beginning, unless an old snapshot would make every idle claim slow.
create or replace function mend._low_water(queue bigint, is_last_look boolean) returns timestamptz
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    note float8[] := mend._low_water_note(queue)::float8[];
    first_due timestamptz;
begin
    if to_timestamp(note[2]) <= moment then
        note := mend._sound_low_water(queue);
    end if;
    if note is null or (is_last_look and note[3] = 0) then
        return timestamptz '-infinity';
    end if;

    first_due := mend._first_due(queue, to_timestamp(note[1]), moment);
    note[1] := greatest(note[1], date_part('epoch', first_due - interval '20 ms'));
    perform set_config(mend._low_water_setting(queue), note::text, false);
    return first_due;
end;
$$;
