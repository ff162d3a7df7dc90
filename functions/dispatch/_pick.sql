-- Locks up to `wanted` due tasks within `scopes`, longest due first. Any that have outlived a lease, a deadline or
-- max_age go to the watchdog instead, so that none waits for a poller.
-- A suspect is passed over, unless it may be taken and is the first. Then it is the only one.
create or replace function mend._pick(q mend._queue, wanted integer, scopes text[], may_take_suspect boolean)
returns bigint[]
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
            select s.task_id, mend._is_overdue(s.state, s.stale_at, s.deadline_at, moment) as is_overdue,
                s.class = 'timeout' and mend._is_suspect(s.task_id, s.failures, s.failing_since) as is_suspect
            from mend._task s
            where s.queue_id = q.queue_id and s.closed_at is null and s.run_at between low_water and moment
                and (unrestricted or mend._covers(scopes, s.org, s.site))
                and (may_take_suspect or s.class is distinct from 'timeout'
                    or mend._is_overdue(s.state, s.stale_at, s.deadline_at, moment)
                    or not mend._is_suspect(s.task_id, s.failures, s.failing_since))
            order by s.run_at, s.task_id
            limit wanted
            for update skip locked
        loop
            if t.is_overdue then
                overdue := overdue || t.task_id;
            elsif t.is_suspect is not true then
                fit := fit || t.task_id;
            elsif fit = '{}' then
                fit := array[t.task_id];
                exit;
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
