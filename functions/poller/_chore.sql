-- One turn at a chore, within the caller's scopes. Reports how many tasks, incidents or runs it dealt with.
--
-- It is done for all queues at once. If that fails it is done for each alone, so that one stops no other.
create or replace function mend._chore(chore text, most integer, only_queue bigint default null)
returns table (action text, tasks bigint)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._require_scopes('worker');
    deeds mend._deed[];
begin
    action := mend._word(chore, 'chore', mend._chores());
    begin
        if action = 'incidents_tended' then
            deeds := array(select d::mend._deed from mend._tend_incidents(scopes, most, only_queue) d);
            return query select * from unnest(deeds);
            return;
        end if;

        tasks := case action
            when 'fingerprinted' then mend._save_fingerprints(scopes, most, only_queue)
            when 'orphans_deleted' then mend._prune_orphans()
            when 'expired' then mend._watchdog(scopes, most, only_queue)
            when 'deadline_warned' then mend._warn_of_deadlines(scopes, most, only_queue)
            when 'doubts_told' then mend._tell_of_doubts(scopes, most, only_queue)
            when 'outages_ended' then mend._tend_gates(scopes, only_queue)
            when 'redriven' then mend._advance_redrives(scopes, most, only_queue)
            when 'auto_redriven' then mend._auto_redrive_due(scopes, most, only_queue)
            when 'runs_abandoned' then mend._abandon_runs(scopes, only_queue)
            when 'pruned' then mend._prune(scopes, most, only_queue)
            when 'stalls_noticed' then mend._seek_stalls(scopes, only_queue)
        end::bigint;
        -- Saving fingerprints changes nothing that a user can see.
        if action <> 'fingerprinted' then
            return next;
        end if;
        if tasks >= most then
            action := 'more';
            return next;
        end if;
    exception when others then
        return query select mend._skipped(action, sqlstate, sqlerrm), 0::bigint;
        if only_queue is null and action <> 'orphans_deleted' then
            return query
            select c.* from mend._queue q, mend._chore(chore, most, q.queue_id) c
            where mend._reaches(scopes, q.org, q.site) and c.action <> 'more';
        end if;
    end;
end;
$$;
