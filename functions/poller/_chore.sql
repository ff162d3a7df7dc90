-- One of the poller's jobs that touch only pg_mend's own tables, within the caller's scopes.
-- Reports how many tasks, incidents or runs it dealt with.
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
begin
    action := mend._word(
        chore, 'chore',
        array[
            'fingerprinted', 'doubts_told',
            'orphans_deleted', 'expired', 'deadline_warned', 'outages_ended', 'redriven', 'auto_redriven',
            'incidents_tended', 'acknowledgements_lapsed', 'escalated', 'runs_abandoned', 'pruned', 'stalls_noticed'
        ]);
    begin
        tasks := case action
            when 'fingerprinted' then mend._save_fingerprints(scopes, most, only_queue)
            when 'orphans_deleted' then mend._prune_orphans()
            when 'expired' then mend._watchdog(scopes, most, only_queue)
            when 'deadline_warned' then mend._warn_of_deadlines(scopes, most, only_queue)
            when 'doubts_told' then mend._tell_of_doubts(scopes, most, only_queue)
            when 'outages_ended' then mend._tend_gates(scopes, only_queue)
            when 'redriven' then mend._advance_redrives(scopes, most, only_queue)
            when 'incidents_tended' then mend._tend_incidents(scopes, most, only_queue)
            when 'auto_redriven' then mend._auto_redrive_due(scopes, most, only_queue)
            when 'acknowledgements_lapsed' then mend._lapse_acknowledgements(scopes, most, only_queue)
            when 'stalls_noticed' then mend._seek_stalls(scopes, only_queue)
            when 'escalated' then mend._escalate_due(scopes, most, only_queue)
            when 'runs_abandoned' then mend._abandon_runs(scopes, only_queue)
            when 'pruned' then mend._prune(scopes, most, only_queue)
        end::bigint;
        return next;
    exception when others then
        return query select mend._skipped(action, sqlstate, sqlerrm), 0::bigint;
        if only_queue is null and action <> 'orphans_deleted' then
            return query
            select c.* from mend._queue q, mend._chore(chore, most, q.queue_id) c
            where mend._reaches(scopes, q.org, q.site);
        end if;
    end;
end;
$$;
