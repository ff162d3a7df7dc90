-- Takes the sweep's turn, and says where the run stands and how many items it may have now.
create or replace function mend._begin_hand_out(run bigint, max_items integer)
returns mend._turn
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r mend._run := mend._run_for(run, must_be_running => false);
    q constant mend._queue := mend._queue_by_id(coalesce(r.queue_id, 0));
    moment constant timestamptz := mend.now();
    wanted constant integer := mend._batch_size(max_items, 'max_items');
    s mend._source;
    affordable numeric;
begin
    -- Runs take turns at handing out, which keeps them off each other's rows and within the budget.
    -- It is a write, so that under REPEATABLE READ the later one fails instead of acting on an old view.
    update mend._source x set last_oid = x.last_oid where x.queue_id = q.queue_id returning * into s;
    perform mend._require_safe_source(q), mend._watch_leases(q, r);
    r := mend._run_for(run, must_be_running => true);

    r.held_since := case when r.stop_reason is not null then r.held_since end;
    r.resumes_at := null;
    if r.stop_reason is null or r.stop_reason not in ('auth', 'quota') then
        r.stop_reason := case
            when r.ends_at <= moment then 'time_limit'
            when mend._is_paused(q, r.org, r.site) then 'paused'
            when exists (
                select from mend._run x
                where x.queue_id = q.queue_id and x.holds_until > moment and x.org is not distinct from r.org
            ) then 'held'
        end;
    end if;

    if r.stop_reason is null then
        select max(x.waits_until) into r.resumes_at from mend._run x
        where x.queue_id = q.queue_id and x.waits_until > moment and x.org is not distinct from r.org;
        if r.resumes_at is null then
            affordable := mend._affordable(r);
        else
            r.stop_reason := 'rate_limited';
            r.held_since := coalesce(r.held_since, moment);
        end if;
    end if;

    update mend._run x
    set active_at = moment, stop_reason = r.stop_reason, resumes_at = r.resumes_at, held_since = r.held_since
    where x.run_id = run;
    return row(
        s, r.org, r.pass, r.bookmark, case when r.stop_reason is null then least(wanted, affordable) else 0 end,
        coalesce(affordable <= wanted, false), r.skipped_budget
    )::mend._turn;
end;
$$;
