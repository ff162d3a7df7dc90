-- The lock and the access check that guard the polling of a job table. A table is polled by one transaction at a time,
-- the one that has locked its row of mend._read_state. The SECURITY DEFINER functions that a table's poll calls can
-- also be called directly, so each checks its caller with mend._table_queue.

-- Locks a table's row of mend._read_state until the transaction ends, and returns the table's stored source, watch and
-- read state. Returns null, without waiting, if another transaction has the lock.
create or replace function mend._lock_read_state(queue text) returns mend._table
language plpgsql strict
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._table_queue(queue, mend._scopes('worker'));
    t mend._table;
    l mend._read_state;
begin
    select * into l from mend._read_state x where x.queue_id = q.queue_id for no key update skip locked;
    if not found then
        return null;
    end if;
    t.queue := queue;
    t.read_state := l;
    t.source := (select s from mend._source s where s.queue_id = q.queue_id);
    t.watch := (select w from mend._watch w where w.queue_id = q.queue_id);
    return t;
end;
$$;

-- The queue of a watched or attached table. Refuses the caller unless it is logged in as the queue's `run_as` role, or
-- is an admin of the queue and a member of that role.
create or replace function mend._table_queue(queue text, scopes text[]) returns mend._queue
language plpgsql as $$
declare
    q constant mend._queue := mend._queue_within(queue, 'worker', scopes);
begin
    if q.run_as is distinct from session_user or mend._caller() <> session_user then
        perform mend._served_queue(queue, scopes)
        where not coalesce(
            mend._covers(mend._scopes('admin'), q.org, q.site)
                and pg_has_role(mend._caller(), to_regrole(quote_ident(q.run_as)), 'member'),
            false);
    end if;
    if q.kind <> 'table' then
        perform mend._require_kind(q, 'table');
    end if;
    return q;
end;
$$;
