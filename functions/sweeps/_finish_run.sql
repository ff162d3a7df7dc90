-- The half of finish_run that needs the owner's rights.
create or replace function mend._finish_run(run bigint, interrupted boolean) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run, must_be_running => false);
    q mend._queue;
    still_out bigint[];
begin
    if r.status not in ('running', 'abandoned') or r.queue_id is null then
        return;
    end if;
    q := mend._queue_by_id(r.queue_id);

    perform from mend._source s where s.queue_id = q.queue_id for no key update;
    still_out := array(
        select t.task_id from mend._task t
        where t.task_id = any (array(select l.task_id from mend._leased_items(q.queue_id) l))
            and t.run_id = run and t.token is not null
        order by t.task_id desc
        for update);

    -- A lease that has lapsed was a crash. The others were never started.
    perform mend._expire(q, still_out);
    perform mend._put_off(
        q, array(select t.task_id from mend._task t where t.task_id = any (still_out) and t.state = 'running'),
        mend.now());

    delete from mend._rested x where x.run_id = run;
    update mend._run s
    set finished_at = mend.now(), bookmark = null,
        stop_reason = case when interrupted then 'interrupted' else s.stop_reason end,
        status = case
            when s.failed = 0 and interrupted is not true
                and coalesce(s.stop_reason, '') not in ('auth', 'quota', 'held') then 'success'
            when s.succeeded = 0 then 'failed'
            else 'partial_success'
        end
    where s.run_id = run and s.status in ('running', 'abandoned');
end;
$$;
