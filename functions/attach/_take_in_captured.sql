-- Counts the failures that the trigger saw and left for the poller. Returns how many.
create or replace function mend._take_in_captured(queue text, most integer) returns integer
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._scopes('worker');
    q constant mend._queue := mend._table_queue(queue, scopes);
    ids bigint[];
begin
    perform mend._notice_truncation(q, mend._relation(s)) from mend._source s
    where s.queue_id = q.queue_id and mend._relation(s) is not null and mend._covers(scopes, q.org, q.site);

    ids := array(
        select s.sighting_id from mend._sighting s
        where s.queue_id = q.queue_id and (s.origin = 'capture') = true and mend._covers(scopes, s.org, s.site)
        order by s.sighting_id
        limit most
        for update skip locked);
    return case when ids = '{}' then 0 else mend._take_in(q, ids, null, is_at_once => false) end;
end;
$$;
