-- Tasks that it has not released stay dead, and are free for another redrive. Returns how many.
create or replace function mend._end_redrive(r mend._redrive, final_state text) returns integer
language plpgsql as $$
declare
    left_dead integer;
    incidents bigint[];
begin
    if final_state <> 'released' then
        incidents := array(
            select distinct t.incident_id from mend._redriven d
            join mend._task t on t.task_id = any (array[d.task_id])
            where d.redrive_id = r.redrive_id);
        -- Whoever acknowledged the incident believed in a fix. The poller tells them otherwise.
        update mend._incident i set has_halted = true
        where i.acknowledged_at is not null and i.incident_id = any (incidents)
            and final_state = 'halted' and r.within is null;
        perform mend._look_again(incidents);
    end if;

    delete from mend._redriven d where d.redrive_id = r.redrive_id and d.released_at is null;
    get diagnostics left_dead = row_count;

    update mend._redrive s set state = final_state, withheld = left_dead where s.redrive_id = r.redrive_id;
    return left_dead;
end;
$$;
