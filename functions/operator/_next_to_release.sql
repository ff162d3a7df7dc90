-- Locks up to `most` of the tasks that a redrive has yet to release. Any that it meets which no longer need a person,
-- or have grown obsolete, leave the redrive.
--
-- Automatic canaries take turns, or one task with a fault of its own would keep the rest dead.
create or replace function mend._next_to_release(r mend._redrive, most bigint, takes_turns boolean) returns bigint[]
language plpgsql as $$
declare
    next record;
    ids bigint[] := array[]::bigint[];
    dropped tid[];
begin
    for next in
        select d.place, d.task_id, (
            select mend._needs_a_person(t.state, t.verdict) and (r.within is null or mend._is_revivable(t, r.within))
            from mend._task t where t.task_id = d.task_id) as is_wanted
        from (
            (select s.ctid as place, s.task_id from mend._redriven s
            where not takes_turns and s.redrive_id = r.redrive_id and s.released_at is null
            order by s.released_at, s.task_id)
            union all
            (select s.ctid, s.task_id from mend._redriven s
            where takes_turns and most > 0 and s.redrive_id = r.redrive_id and s.released_at is null
            order by (select t.failures from mend._task t where t.task_id = s.task_id), s.task_id)
        ) d
    loop
        if next.is_wanted is not true then
            dropped := dropped || next.place;
            continue;
        end if;
        exit when cardinality(ids) >= most;
        perform from mend._task t where t.task_id = next.task_id and mend._needs_a_person(t.state, t.verdict)
        for update skip locked;
        if found then
            ids := ids || next.task_id;
        end if;
    end loop;

    delete from mend._redriven d where d.ctid = any (dropped);
    return ids;
end;
$$;
