-- The outcome of a step of a locked task is now known, so nobody need be asked about it.
create or replace function mend._end_doubt(t mend._task, name text, why text) returns void
language plpgsql as $$
declare
    stand_in bigint;
begin
    delete from mend._doubt d where d.task_id = t.task_id and d.step = name returning d.stand_in_id into stand_in;
    if found and t.state = 'dead' then
        perform mend._annotate(array[t.task_id], mend._note_on_steps(t.task_id, nullif(t.begun_step, name)));
    elsif stand_in is not null then
        -- Waiting for it would break the lock order. Whoever has it is most likely resolving it.
        perform mend._close(
            array(select s.task_id from mend._task s where s.task_id = stand_in and s.state = 'dead'
                for update skip locked),
            'resolved', why);
    end if;
end;
$$;
