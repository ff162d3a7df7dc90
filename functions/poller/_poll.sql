-- The work of one poll. Each part is a subtransaction, so that one which fails does not stop the others.
create or replace function mend._poll(most integer) returns table (action text, tasks bigint)
language plpgsql as $$
declare
    queues text[];
    queue text;
    half text;
    report record;
    requeues_left integer := most;
begin
    -- First, while no task is locked. It changes nothing that a user can see, so only a failure is reported.
    return query select c.* from mend._chore('fingerprinted', most) c where c.action <> 'fingerprinted';

    return query
    select c.*
    from unnest(
        array[
            'orphans_deleted', 'expired', 'deadline_warned', 'doubts_told', 'outages_ended', 'redriven',
            'auto_redriven', 'incidents_tended', 'acknowledgements_lapsed', 'escalated', 'runs_abandoned', 'pruned'
        ]
    ) chore, mend._chore(chore, most) c;

    -- current_user differs inside SET ROLE or a definer function, whose rights no table's triggers may have.
    -- Every turn is taken first, because a foreign server is read at one snapshot throughout.
    queues := array(
        select c.queue from mend._check_in('poll') c
        where case when current_user = session_user then (mend._turn_at(c.queue)).queue is not null end);

    return query select c.* from mend._chore('stalls_noticed', most) c;

    -- Rows are written last, so that the application waits for them no longer than it must.
    foreach half in array '{watch,serve}'::text[] loop
        foreach queue in array queues loop
            begin
                for report in
                    select s.action, sum(s.tasks)::bigint as tasks
                    from mend._poll_table(queue, half, requeues_left) s
                    group by s.action
                loop
                    return query select report.action, report.tasks;
                    if half = 'serve' and report.action not in ('still_failed', 'failures_seen') then
                        requeues_left := requeues_left - report.tasks::integer;
                    end if;
                end loop;
            exception when others then
                -- Rows may have been written by now, so such waits must not add up to deadlock_timeout.
                perform set_config('lock_timeout', '1ms', true) where half = 'serve' and sqlstate = '55P03';
                return query select mend._skipped(queue, sqlstate, sqlerrm), 0::bigint;
            end;
        end loop;
    end loop;

    return query
    select format('no_poller: %s', u.login), sum(u.tasks)::bigint from mend._unserved() u group by u.login;
end;
$$;
