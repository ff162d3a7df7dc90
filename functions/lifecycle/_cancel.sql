-- Cuts a locked, open task off. It closes now, or once its steps are undone.
create or replace function mend._cancel(t mend._task, why text) returns void
language plpgsql as $$
begin
    why := mend._clean(why, 8192);
    -- As when it loses its lease, an item that is out may well have been paid for.
    if t.run_id is not null and t.token is not null then
        perform mend._charge(array[t.task_id], null, is_success => null);
    end if;
    perform mend._mark_cancelled(t.task_id, why);
    if t.state = 'compensating' then
        return;
    end if;

    perform mend._call_off_recovery(t);
    if not mend._start_compensation(t) then
        perform mend._close(array[t.task_id], 'cancelled', why);
    end if;
end;
$$;
