-- Deletes up to `most` rows that have outlived their retention, and returns how many. The queues share that number.
create or replace function mend._prune(scopes text[], most integer, only_queue bigint) returns integer
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    rule record;
    reach mend._reach;
    -- The rules that may have more to delete, or null for all.
    busy text[];
    still_busy text[];
    to_share integer;
    share integer;
    total integer := 0;
    deleted integer;
begin
    loop
        still_busy := null;
        to_share := most - total;
        for rule in
            select r.*, n.name, count(*) over () as rules from mend._retentions() r
            cross join concat_ws(' ', r.queue_id, r.kind, r.keep) n (name)
            where coalesce(r.queue_id = only_queue, true) and (busy is null or n.name in (select unnest(busy)))
            order by random()
        loop
            share := least(most - total, ceil(to_share::numeric / rule.rules))::integer;
            exit when share <= 0;
            reach := row(scopes, rule.keep::text, rule.keeps)::mend._reach;
            deleted := case rule.kind
                when 'closed_tasks' then mend._prune_tasks(rule.queue_id, moment - rule.keep, reach, share)
                when 'failures' then mend._delete_failures(rule.queue_id, moment - rule.keep, reach, share)
                when 'runs' then mend._prune_runs(rule.queue_id, moment - rule.keep, reach, share)
                else mend._expire_dead_letters(rule.queue_id, moment - rule.keep, reach, share)
            end;
            total := total + deleted;
            if deleted = share then
                still_busy := still_busy || rule.name;
            end if;
        end loop;
        busy := still_busy;
        exit when busy is null or total >= most;
    end loop;

    -- These are only a short cut, so nobody is told how many went.
    delete from mend._familiar_error f
    where f.ctid = any (array(
        select s.ctid from mend._familiar_error s where s.forget_at <= moment limit most for update skip locked));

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
