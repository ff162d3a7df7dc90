-- A failure that names its task by key. Only release 0.1's trigger, in a call that waited for the upgrade, passes one
-- whose origin is `capture`.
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

    if e.origin = 'report' then
        last := mend._unpaired_failure(t, 'capture');
    end if;
    if (last.pairing).xact is distinct from pg_current_xact_id() then
        return mend._fail_one(q, t, e);
    end if;

    -- The trigger has just counted this attempt. The report knows more, so it takes the place of that.
    e.message := coalesce(e.message, last.message);
    e.origin := 'amendment';
    perform mend._uncount_failure(last), mend._unrecord(t, last), mend._retract_incident(t);
    return (mend._fail(q, array[e]))[1];
end;
$$;
