-- What is known of the row with this key, if anything. The fence keeps it a lookup.
create or replace function mend._known(queue bigint, for_org text, for_key text) returns setof mend._known_row
language sql stable as $$
    select * from mend._known_row as k
    where k.queue_id = queue and k.key = mend._indexable(for_key) and k.org = coalesce(for_org, '')
    offset 0;
$$;
