-- Deletes up to `most` rows that have outlived their retention, and returns how many.
create or replace function mend._prune(scopes text[], most integer, only_queue bigint) returns integer
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    rule record;
    total integer := 0;
    deleted integer;
begin
    for rule in select * from mend._retention_rules() r where coalesce(r.queue_id = only_queue, true) loop
        exit when total >= most;
        total := total + case rule.kind
            when 'closed_tasks' then mend._prune_tasks(
                rule.queue_id, moment - rule.keep, (scopes, rule.scope, rule.overridden), most - total)
            when 'failures' then mend._delete_failures(
                rule.queue_id, moment - rule.keep, (scopes, rule.scope, rule.overridden), most - total)
            when 'runs' then mend._prune_runs(
                rule.queue_id, moment - rule.keep, (scopes, rule.scope, rule.overridden), most - total)
            else mend._expire_dead_letters(
                rule.queue_id, moment - rule.keep, (scopes, rule.scope, rule.overridden), most - total)
        end;
    end loop;

    -- Runs logged by a job that has no queue.
    delete from mend._run r
    where r.run_id = any (array(
        select s.run_id from mend._run s
        where s.queue_id is null and s.finished_at <= moment - interval '9600 hours'
            and mend._covers(scopes, s.org, s.site)
        limit greatest(most - total, 0)
        for update skip locked));
    get diagnostics deleted = row_count;
    return total + deleted;
end;
$$;
