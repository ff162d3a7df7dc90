-- Records what was found on reading the rows of some sightings. Returns how many failures that counted.
create or replace function mend._settle_sightings(
    queue text, finding text, ids bigint[], details mend._details[], problem text
)
returns integer
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._scopes('worker');
    q constant mend._queue := mend._table_queue(queue, scopes);
    ours constant bigint[] := array(
        select s.sighting_id from mend._sighting s
        where s.sighting_id = any (ids)
            and coalesce(s.queue_id = q.queue_id and s.origin <> 'capture', false)
            and ('' = any (scopes) or mend._covers(scopes, s.org, s.site)));
begin
    if cardinality(ours) is distinct from cardinality(ids) then
        return 0;
    elsif finding = 'failed' then
        return mend._take_in(q, ids, details, is_at_once => false);
    elsif finding = 'refused' then
        -- It has failed, whatever else cannot be read of it.
        details[1].message := 'its error could not be read: ' || problem;
        return mend._take_in(q, ids, details, is_at_once => false);
    end if;
    delete from mend._sighting s where s.sighting_id = any (ids);
    return 0;
end;
$$;
