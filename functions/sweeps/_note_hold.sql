-- Notes why a run gets nothing now, and when it is worth asking again.
create or replace function mend._note_hold(run bigint, room mend._room) returns void
language plpgsql as $$
begin
    update mend._run s
    set stop_reason = case (room.gate).kind when 'circuit' then 'breaker' when 'pause' then 'paused' else 'limit' end,
        resumes_at = room.opens_at, held_by = (room.gate).id, held_since = coalesce(s.held_since, mend.now())
    where s.run_id = run;
end;
$$;
