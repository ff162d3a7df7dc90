-- The open incident for a cause, opened if need be for task `first_id`. The key-share lock keeps it
-- from closing until this transaction ends, and lets any number of others join it meanwhile.
--
-- Waiting for another transaction that is opening it could deadlock, since both hold tasks. So the wait
-- is short, and after it the answer is 0: no incident yet, for the poller to put right.
create or replace function mend._open_incident(q mend._queue, cause text, first_id bigint) returns bigint
language plpgsql set lock_timeout = '300ms' as $$
declare
    t mend._task;
    i mend._incident;
begin
    select * into strict t from mend._task s where s.task_id = first_id;
    select * into i from mend._incident s
    where (s.queue_id, s.fingerprint, coalesce(s.org, ''), coalesce(s.step, ''))
        = (q.queue_id, cause, coalesce(t.org, ''), coalesce(t.step, '')) and s.closed_at is null
    for key share skip locked;
    if found then
        perform mend._look_again(array[i.incident_id]);
        return i.incident_id;
    end if;

    -- A trigger is inside the application's statement, and no transaction should wait that long twice.
    if pg_trigger_depth() > 0 or current_setting('mend.gave_up_waiting', true) = 'yes' then
        set local lock_timeout = '1ms';
    end if;
    begin
        loop
            insert into mend._incident (
                queue_id, org, site, step, owner, task_id, failure_seq, fingerprint, opened_at, regression
            )
            values (q.queue_id, t.org, t.site, t.step, t.owner, t.task_id, t.failures, cause, mend.now(), exists (
                select from mend._incident s
                where s.queue_id = q.queue_id and s.fingerprint = cause and s.closed_at is not null
                    and (s.org, s.step) is not distinct from (t.org, t.step)))
            on conflict do nothing
            returning * into i;
            if found then
                perform mend._escalate(i);
                return i.incident_id;
            end if;

            select * into i from mend._incident s
            where (s.queue_id, s.fingerprint, coalesce(s.org, ''), coalesce(s.step, ''))
                = (q.queue_id, cause, coalesce(t.org, ''), coalesce(t.step, '')) and s.closed_at is null
            for key share;
            exit when found;
        end loop;
    exception when lock_not_available or deadlock_detected then
        perform set_config('mend.gave_up_waiting', 'yes', true);
        return 0::bigint;
    end;
    perform mend._look_again(array[i.incident_id]);
    return i.incident_id;
end;
$$;
