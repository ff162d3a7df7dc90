-- The place in a ladder of an incident's next target, or null if there is none. The ladder may have been replaced
-- since the last was told, and one that lacks that name is climbed from its foot.
create or replace function mend._next_rung(i mend._incident, targets text[]) returns integer
language sql immutable as $$
    select nullif(
        1 + case when targets[i.rung] = i.target then i.rung else coalesce(array_position(targets, i.target), 0) end,
        1 + cardinality(targets));
$$;
