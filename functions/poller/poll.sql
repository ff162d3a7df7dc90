-- Runs with the caller's rights and search path, since it writes to their tables. The short lock timeout
-- is below deadlock_timeout, so in a tangle it is the poller that gives way.
create or replace function mend.poll(
    max_tasks integer default null, dry_run boolean default false, time_limit interval default '5 seconds'
)
returns table (action text, tasks bigint)
language plpgsql set lock_timeout = '250ms' set jit = off as $$
declare
    -- The last turn can run over, so much of a statement_timeout is left for it.
    ends_at constant timestamptz := least(
        clock_timestamp() + mend._span(coalesce(time_limit, '5 seconds'), 'time_limit'),
        statement_timestamp() + nullif(current_setting('statement_timeout')::interval, '0') * 0.6);
    actions text[];
    counts bigint[];
begin
    perform mend._require(max_tasks >= 0, 'max_tasks', max_tasks, 'at least 0');

    -- A dry run is a real one rolled back, so it cannot disagree with what a poll does.
    begin
        select array_agg(p.action order by p.action), array_agg(p.tasks order by p.action) into actions, counts
        from (
            select s.action, sum(s.tasks)::bigint as tasks from mend._poll(max_tasks, ends_at) s group by s.action
        ) p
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
'redrives and prunes. It takes turns among these until nothing is left, or `time_limit` or most of a '
'`statement_timeout` has passed; then it reports `unfinished`, and can be called again at once. `max_tasks` caps each '
'action. Returns what it did, and names any table that has '
'drifted or role that has due work and no poller. Safe to run twice at once. `dry_run` does the same and '
'rolls it back. Role: worker.';
