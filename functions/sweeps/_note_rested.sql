-- Adds the rested rows of a page of the source to a run's list. `rows_before` is 0 for the first, which starts it anew.
create or replace function mend._note_rested(run bigint, items mend._item[], rows_before bigint) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run, must_be_running => true);
    cooldown constant interval := (mend._policy_for(mend._queue_by_id(r.queue_id), null, null, r.org, r.site)).delay;
begin
    if rows_before = 0 then
        delete from mend._rested x where x.run_id = run;
        -- Before every place, and a sign that the list has been made.
        update mend._run s set bookmark = array['{}', ''] where s.run_id = run;
    end if;

    insert into mend._rested (run_id, place, key)
    select run, array[(extract(epoch from greatest(s.since, 'epoch')) * 1000000)::bigint, rows_before + s.place], s.key
    from mend._standings(r, items, cooldown, mend.now()) s
    where s.standing = 'rested';
end;
$$;
