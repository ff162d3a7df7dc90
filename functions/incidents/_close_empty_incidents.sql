-- Closes those of the incidents that have no open task, and returns how many. One that a task is joining
-- is skipped, as is one whose last two tasks close at once; the poller comes back to both.
create or replace function mend._close_empty_incidents(ids bigint[]) returns integer
language plpgsql as $$
declare
    id bigint;
    closed integer := 0;
begin
    perform mend._look_again(ids);
    for id in select distinct unnest(ids) loop
        continue when mend._has_open_task(id);
        -- A bare `closed_at is null` would offer the planner a whole index of open incidents.
        perform from mend._incident i where i.incident_id = id and (i.closed_at is null) is true for update skip locked;

        -- Asked again, since a task may have joined before the lock was had.
        continue when not found or mend._has_open_task(id);
        update mend._incident i set closed_at = mend.now() where i.incident_id = id;
        closed := closed + 1;
    end loop;
    return closed;
end;
$$;
