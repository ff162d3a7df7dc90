-- Locks up to `wanted` due tasks within `scopes`, longest due first. Any that have outlived a lease, a deadline or
-- max_age go to the watchdog instead, so that none waits for a poller.
create or replace function mend._pick(q mend._queue, wanted integer, scopes text[]) returns bigint[]
language plpgsql as $$
declare
    unrestricted constant boolean := '' = any (scopes);
    moment timestamptz := mend.now();
    low_water constant timestamptz := case
        when mend._low_water_note(q.queue_id) is null then '-infinity'
        else mend._advance_low_water(q.queue_id, is_last_look => true)
    end;
    t record;
    fit bigint[];
    overdue bigint[];
    expired integer := 0;
begin
    loop
        fit := array[]::bigint[];
        for t in
            select s.task_id, mend._is_overdue(s.state, s.stale_at, s.deadline_at, moment) as is_overdue
            from mend._task s
            where s.queue_id = q.queue_id and s.closed_at is null and s.run_at between low_water and moment
                and (unrestricted or mend._covers(scopes, s.org, s.site))
            order by s.run_at, s.task_id
            limit wanted
            for update skip locked
        loop
            if t.is_overdue then
                overdue := overdue || t.task_id;
            else
                fit := fit || t.task_id;
            end if;
        end loop;

        exit when overdue is null;
        perform mend._expire(q, overdue);
        expired := expired + cardinality(overdue);
        exit when expired >= 1000;
        overdue := null;
        moment := mend.now();
    end loop;
    return fit;
end;
$$;
