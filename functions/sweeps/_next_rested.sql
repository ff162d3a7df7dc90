-- The page of a run's list of rested rows that follows its bookmark. Each has only its key and its place.
create or replace function mend._next_rested(run bigint, page_size integer) returns mend._item[]
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run, must_be_running => true);
    last_place constant bigint[] := r.bookmark[1]::bigint[];
begin
    return array(
        select row(x.key, null, null, x.place::text)::mend._item
        from mend._rested x
        where x.run_id = run and x.place > last_place
        order by x.place
        limit page_size);
end;
$$;
