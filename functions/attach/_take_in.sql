-- Counts sightings as failures, in sets, and returns how many it counted. This is the one way in for a failed row,
-- whether the trigger saw it or a look. `details` runs parallel to `ids`, for those that have none yet.
-- A sighting whose task is locked is left for the next poll.
create or replace function mend._take_in(q mend._queue, ids bigint[], details mend._details[], is_at_once boolean)
returns integer
language plpgsql as $$
declare
    w constant mend._watch := (select x from mend._watch x where x.queue_id = q.queue_id);
    part record;
    scoped mend._queue := q;
    has_moved boolean;
    task_ids bigint[];
    total integer := 0;
begin
    -- A round takes the first sighting of each row.
    loop
        has_moved := false;
        for part in
            select
                f.fate, f.origin, f.org, f.site, f.task_id is null as is_new, array_agg(f.sighting_id) as ids,
                array_agg(f.task_id) as task_ids, array_agg(f.key) as keys, array_agg(f.details) as details,
                array_agg(f.org) as orgs, array_agg((f.details).mark) as marks, array_agg(f.failed_at) as times,
                array_agg((f.details).is_stuck) as are_stuck
            from mend._fates(q, ids, details, w.stuck_after) f
            where f.fate <> 'later'
            group by 1, 2, 3, 4, 5
            order by min(f.sighting_id)
        loop
            has_moved := true;
            task_ids := part.task_ids;
            if part.fate = 'replaces' then
                perform mend._close(task_ids, 'cancelled', 'Its row is gone, and another has its key.');
                -- The next round takes them as new.
                continue;
            elsif part.fate = 'twin' then
                perform mend._mark_paired(task_ids);
            elsif part.fate = 'counts' then
                if part.is_new then
                    scoped.org := part.org;
                    scoped.site := part.site;
                    task_ids := mend._insert_rows(scoped, part.keys, part.details);
                    -- Another transaction has just made a task for one of them.
                    if array_position(task_ids, null) is not null then
                        raise lock_not_available using message = 'a failed row is being reported elsewhere';
                    end if;
                else
                    perform mend._describe_rows(task_ids, part.details);
                end if;
                perform mend._fail_rows(q, task_ids, part.details, part.times, w.stuck_after, case
                    when not w.retry then 'observed'
                    when part.origin = 'backfill' then 'backfill'
                    when is_at_once then 'capture'
                    else 'look'
                end);
                total := total + cardinality(task_ids);
            end if;

            perform mend._know_rows(q.queue_id, part.keys, part.orgs, part.marks, part.are_stuck);
            delete from mend._sighting s where s.sighting_id = any (part.ids);
        end loop;
        exit when not has_moved or not exists (select from mend._sighting s where s.sighting_id = any (ids));
    end loop;
    return total;
end;
$$;
