-- No item can succeed without credentials or quota, so such a failure stops its run and holds the sweep.
create or replace function mend._hold_runs(q mend._queue, ids bigint[]) returns void
language plpgsql as $$
begin
    update mend._run r
    set stop_reason = t.class, holds_until = mend.now() + (mend._policy_for(q, null, t.class, t.org, t.site)).delay
    from mend._task t
    where t.task_id = any (ids) and t.class in ('auth', 'quota') and r.run_id = any (array[t.run_id]);
end;
$$;
