-- The sightings after `last` whose rows have yet to be read, oldest first, with their ids in place of tasks'.
create or replace function mend._unread_rows(queue text, last bigint, most integer) returns mend._due
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._scopes('worker');
    q constant mend._queue := mend._table_queue(queue, scopes);
    due mend._due;
begin
    select array_agg(s.sighting_id), array_agg(s.key), array_agg(s.org) into due
    from (
        select * from mend._sighting x
        where x.queue_id = q.queue_id and (x.origin = 'capture') = false and x.sighting_id > last
            and ('' = any (scopes) or mend._covers(scopes, x.org, x.site))
        order by x.sighting_id
        limit most
    ) s;
    return due;
end;
$$;
