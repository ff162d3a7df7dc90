-- Does inside the application's transaction what the next poll would do: counts the failures that this transaction
-- has sighted, or successes. Returns whether it closed a task.
--
-- Where that would wait or fail, it steps aside. Under SERIALIZABLE it always does, since even reading what other
-- transactions write could make the application's fail later.
create or replace function mend._short_cut(
    q mend._queue, s mend._source, first_sighting bigint default null, done_key text default null,
    skipped integer default 0
)
returns boolean
language plpgsql set lock_timeout = '5ms' as $$
begin
    if current_setting('transaction_isolation') = 'serializable'
        or current_setting('mend.is_putting_back', true) = 'yes'
    then
        return false;
    end if;

    begin
        if skipped > 0 and (q.has_breakers or q.has_retry_budgets) then
            perform mend._count_call(q, q.org, q.site, n => skipped);
        end if;
        if first_sighting is not null or mend._task_of_key(q.queue_id, q.org, done_key) is not null then
            perform mend._notice_truncation(q, coalesce(mend._relation(s), s.last_oid));
        end if;
        if first_sighting is not null then
            perform mend._take_in(q, array(
                select x.sighting_id from mend._sighting x
                where x.queue_id = q.queue_id and (x.origin = 'capture') = true and x.sighting_id >= first_sighting
                    and x.xact = pg_current_xact_id()
            ), null, is_at_once => true);
        end if;
        if done_key is not null then
            perform from mend._known(q.queue_id, q.org, done_key) k where k.is_gone;
            return not found and mend._succeed_by_key(q, done_key, is_capture => true);
        end if;
    exception
        when lock_not_available or transaction_rollback or sqlstate 'MN003' then
            null;
        when others then
            raise warning 'pg_mend leaves a row of %.% to the next poll: %', s.schema_name, s.table_name,
                mend._clean(sqlerrm, 1000);
    end;
    return false;
end;
$$;
