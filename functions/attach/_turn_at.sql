-- Takes the turn at a queue's table until the transaction ends, and returns what is stored of it.
-- Null if another poller has the turn.
create or replace function mend._turn_at(queue text) returns mend._table
language plpgsql strict
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._table_queue(queue, mend._scopes('worker'));
    t mend._table;
    l mend._look;
begin
    select * into l from mend._look x where x.queue_id = q.queue_id for no key update skip locked;
    if not found then
        return null;
    end if;
    t.queue := queue;
    t.look := l;
    t.source := (select s from mend._source s where s.queue_id = q.queue_id);
    t.watch := (select w from mend._watch w where w.queue_id = q.queue_id);
    return t;
end;
$$;
