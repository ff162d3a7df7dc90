-- A call of next_items that runs out of time leaves its search for the next call.

alter table mend._run add column has_seen_the_start boolean, add column counted_to text[];
alter type mend._run_position add attribute has_seen_the_start boolean, add attribute counted_to text[];
