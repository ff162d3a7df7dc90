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
    short_key constant text := mend._indexable(for_key);
    t constant mend._task := mend._lock_key(q, short_key, true);
    twin constant text[] := string_to_array(t.unpaired, ' ');
begin
    if e.origin is distinct from 'capture' and t.site is distinct from q.site then
        perform mend._scope_for('worker', t.org, t.site);
    end if;
    if num_nonnulls(new_payload, new_title, new_owner) > 0 or short_key <> for_key then
        update mend._task s
        set payload = coalesce(new_payload, s.payload), title = coalesce(left(new_title, 1000), s.title),
            owner = coalesce(left(new_owner, 200), s.owner), long_key = nullif(for_key, short_key)
        where s.task_id = t.task_id;
    end if;
    e.task_id := t.task_id;

    -- A capture and a report in one transaction are one attempt, and the report knows more.
    if twin[1] <> e.origin and twin[2] = pg_current_xact_id()::text then
        if e.origin = 'capture' then
            update mend._task s set unpaired = null where s.task_id = t.task_id;
            return mend._outcome(t.task_id);
        end if;
        e.message := coalesce(e.message, mend._last_message(t));
        e.origin := 'amendment';
        perform mend._retract_failure(t, former_state => twin[3], probed => twin[4]::bigint);
        return (mend._fail(q, array[e]))[1];
    end if;
    return mend._fail_one(q, t, e);
end;
$$;
