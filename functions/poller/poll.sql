-- Runs with the caller's rights and search path, since it writes to their tables. The short lock timeout
-- is below deadlock_timeout, so in a tangle it is the poller that gives way.
create or replace function mend.poll(max_tasks integer default 10000, dry_run boolean default false)
returns table (action text, tasks bigint)
language plpgsql set lock_timeout = '250ms' as $$
declare
    actions text[];
    counts bigint[];
begin
    perform mend._require(coalesce(max_tasks >= 0, false), 'max_tasks', max_tasks, 'at least 0');

    -- A dry run is a real one rolled back, so it cannot disagree with what a poll does.
    begin
        select array_agg(p.action order by p.action), array_agg(p.tasks order by p.action) into actions, counts
        from (select s.action, sum(s.tasks)::bigint as tasks from mend._poll(max_tasks) s group by s.action) p
        where p.tasks > 0 or p.action like '%:%';
        perform mend._note_skips(string_agg(a, '; '))
        from unnest(actions) a where a like '%:%' and a not like 'no_poller:%';
        if dry_run then
            raise sqlstate 'MN000';
        end if;
    exception when sqlstate 'MN000' then
        null;
    end;
    return query select * from unnest(actions, counts);
end;
$$;

comment on function mend.poll is
'Does whatever is due: puts rows back, expires leases, deadlines and `max_age`, escalates, releases '
'redrives and prunes, up to `max_tasks` of each. Returns what it did, and names any table that has '
'drifted or role that has due work and no poller. Safe to run twice at once. `dry_run` does the same and '
'rolls it back. Role: worker.';
