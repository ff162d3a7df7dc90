-- The open incidents of a queue that have had no automatic redrive since `before`, longest rested first.
-- With a sort allowed, the planner may read all of the queue's incidents through another index.
create or replace function mend._rested_incidents(queue bigint, before timestamptz) returns setof bigint
language plpgsql stable set enable_sort = off as $$
begin
    return query
    select s.incident_id from mend._incident s
    where s.queue_id = queue and s.closed_at is null and coalesce(s.auto_redriven_at, s.opened_at) <= before
    order by coalesce(s.auto_redriven_at, s.opened_at);
end;
$$;
