create or replace function mend._require_door(q mend._queue, door text) returns void
language plpgsql stable as $$
begin
    if q.door <> door then
        perform mend._wrong_state(
            format('queue %L is %s', q.name, (mend._door(q)).described_as),
            format('Its work comes from %s.', (mend._door(q)).work_comes_from));
    end if;
end;
$$;
