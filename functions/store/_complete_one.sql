-- Running to succeeded, for the everyday task, whose end concerns no incident, parent, run, circuit or step.
-- `is_counted` says that a breaker or a retry budget has to hear of it. It checks the token and the caller itself,
-- and returns nulls if this is not such a case.
create or replace function mend._complete_one(
    id bigint, given_token bigint, given jsonb,
    out queue bigint, out org text, out site text, out step text, out is_counted boolean
)
language plpgsql as $$
declare
    its_key text;
begin
    update mend._task t
    set state = 'succeeded', closed_at = mend.now(), result = given,
        token = null, stale_at = null, deadline_at = null, warn_at = null
    where t.task_id = id and mend._is_holder(t.token, given_token)
        and num_nonnulls(t.incident_id, t.parent_id, t.run_id, t.probing, t.begun_step, t.on_recovery) = 0
        and t.checkpoints = 0 and mend._surely_may_work(t.org, t.site)
    returning
        t.queue_id, t.org, t.site, t.step, t.key,
        (select q.has_breakers or q.has_retry_budgets from mend._queue q where q.queue_id = t.queue_id)
    into queue, org, site, step, its_key, is_counted;

    if its_key is not null then
        perform mend._free_keys(array[id]);
    end if;
end;
$$;
