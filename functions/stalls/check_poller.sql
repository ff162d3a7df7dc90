create or replace function mend.check_poller() returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
begin
    if '' = any (mend._require_scopes('worker')) then
        perform mend._notice_stalls(mend._alerts_queue());
    end if;
    return not exists (select from mend._stalled_poller() s where s.cause = 'poller');
end;
$$;

comment on function mend.check_poller is
'Whether `poll` has run in the last five minutes. A dead poller cannot report itself, so call this from whatever '
'delivers the alerts: for a worker of all orgs it raises one `stalled` alert for each absence. Role: worker.';
