-- The note as JSON text, or null; see mend._measure_low_water.
create or replace function mend._low_water_note(queue bigint) returns text
language sql stable as $$
    select nullif(current_setting(mend._low_water_setting(queue), true), '');
$$;
