-- Until vacuum comes, finished work lies at the start of the due index, and every claim has to step over it.
-- A connection that finds this slow notes how far the queue has got, and starts its next scans there.
-- A task can still commit below that mark, so the note lapses within seconds.
--
-- This names the session setting that holds the note. It is only a hint.
-- Without it, as on the next connection of a pool, a claim scans from the start.
create or replace function mend._low_water_setting(queue bigint) returns text
language sql stable as $$
    select 'mend.low_water_' || queue::text;
$$;
