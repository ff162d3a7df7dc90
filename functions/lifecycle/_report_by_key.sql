-- A failure that names its task by key: from report_failure, or from an attached table's trigger.
create or replace function mend._report_by_key(
    q mend._queue,
    for_key text,
    e mend._report,
    new_payload jsonb,
    new_title text,
    new_owner text
) returns mend.outcome
language plpgsql as $$
declare
    t constant mend._task := mend._lock_key(q, for_key, or_create => true);
    last mend._failure;
begin
    if e.origin is distinct from 'capture' and t.site is distinct from q.site then
        perform mend._scope_for('worker', t.org, t.site);
    end if;
    perform mend._describe(t.task_id, new_payload, new_title, new_owner);
    e.task_id := t.task_id;

    -- A capture and a report in one transaction are one attempt, unless the task was put back or redriven between.
    if e.origin is not null and t.state <> 'running' and t.class is not null then
        last := mend._last_failure(t);
    end if;
    if ((last.pairing).origin <> e.origin and (last.pairing).xact = pg_current_xact_id()) is not true then
        return mend._fail_one(q, t, e);
    elsif e.origin = 'capture' then
        perform mend._mark_paired(last);
        return mend._outcome(t.task_id);
    end if;

    -- The report knows more, so it is the one that counts.
    e.message := coalesce(e.message, last.message);
    e.origin := 'amendment';
    perform mend._uncount_failure(last), mend._unrecord(t, last), mend._retract_incident(t);
    return (mend._fail(q, array[e]))[1];
end;
$$;
