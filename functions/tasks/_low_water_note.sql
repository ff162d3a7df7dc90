-- Null, or the text of {mark, when it lapses, 1 under an old snapshot}. Times are seconds of the epoch.
create or replace function mend._low_water_note(queue bigint) returns text
language sql stable as $$
    select nullif(current_setting(mend._low_water_setting(queue), true), '');
$$;
