-- Runs, and the spending that is older than they are and than every budget's period.
create or replace function mend._prune_runs(queue bigint, before timestamptz, reach mend._reach, most integer)
returns integer
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    spent_before constant timestamptz := least(
        before, (select moment - max(b.per) from mend._budget b where b.queue_id = queue));
    deleted integer;
begin
    delete from mend._spend s
    where s.ctid = any (array(
        select x.ctid from mend._spend x
        where x.queue_id = queue and x.minute < spent_before - interval '1 minute'
            and mend._is_under(reach, x.org, x.site)
        limit most for update skip locked));

    delete from mend._run r
    where r.run_id = any (array(
        select s.run_id from mend._run s
        where s.queue_id = queue and s.finished_at <= before and mend._is_under(reach, s.org, s.site)
            and not coalesce(greatest(s.holds_until, s.waits_until) > moment, false)
        limit most for update skip locked));
    get diagnostics deleted = row_count;
    return deleted;
end;
$$;
