-- Keeps count of the rows left over for want of budget: afresh from the source's `items` or, since
-- reading those at every call would make a run quadratic, by taking off what has been handed out since.
create or replace function mend._note_skipped(run bigint, items mend._item[], handed integer) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run, must_be_running => true);
    cooldown constant interval := (mend._policy_for(mend._queue_by_id(r.queue_id), null, null, r.org, r.site)).delay;
    left_over constant bigint := case
        when items is null then greatest(r.skipped_budget - greatest(handed, 0), 0)
        else (select count(s.standing) from mend._standings(r, items, cooldown, mend.now()) s)
    end;
begin
    update mend._run s
    set skipped_budget = left_over, stop_reason = coalesce(s.stop_reason, case when left_over > 0 then 'budget' end)
    where s.run_id = run;
end;
$$;
