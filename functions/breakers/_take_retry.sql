-- Takes one retry from a queue's only budget, if it has one to give. Reading every backend's count is
-- costly, so while there is plenty of room a backend reserves a little of it for its next claims.
create or replace function mend._take_retry(queue bigint) returns boolean
language plpgsql as $$
declare
    this_bucket constant timestamptz := mend._bucket('1 minute', mend.now());
    budget mend._retry_budget;
    room bigint;
begin
    select * into budget from mend._retry_budget b where b.queue_id = queue;
    if not found then
        return true;
    end if;

    update mend._tally t
    set retries = t.retries + 1, reserved = t.reserved - 1
    where (t.meter_id, t.org, t.bucket, t.backend) = (budget.meter_id, '', this_bucket, pg_backend_pid())
        and t.reserved > 0 and t.generation = budget.generation;
    if found then
        return true;
    end if;

    room := mend._retry_room(budget, 1);
    if room > 0 then
        perform mend._tally_retries(budget, 1, reserve => least(room / 128, 32));
    end if;
    return room > 0;
end;
$$;
