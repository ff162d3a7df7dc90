-- The work of one poll. Each part is a subtransaction, so that one which fails does not stop the others.
create or replace function mend._poll(most integer) returns table (action text, tasks bigint)
language plpgsql as $$
declare
    served record;
    report record;
    requeues_left integer := most;
begin
    return query
    select c.*
    from unnest(
        '{orphans_deleted,expired,deadline_warned,redriven,incidents_tended,escalated,runs_abandoned,pruned}'::text[]
    ) chore, mend._chore(chore, most) c;

    -- current_user differs inside SET ROLE or a definer function, whose rights no table's triggers may have.
    for served in select * from mend._check_in('poll') where current_user = session_user loop
        begin
            for report in
                select s.action, sum(s.tasks)::bigint as tasks
                from mend._serve_table(served.queue, served.source, requeues_left) s
                group by s.action
            loop
                action := report.action;
                tasks := report.tasks;
                return next;
                if action <> 'still_failed' then
                    requeues_left := requeues_left - tasks::integer;
                end if;
            end loop;
        exception when others then
            return query select mend._skipped(served.queue, sqlstate, sqlerrm), 0::bigint;
        end;
    end loop;

    return query
    select format('no_poller: %s', u.login), sum(u.tasks)::bigint from mend._unserved() u group by u.login;
end;
$$;
