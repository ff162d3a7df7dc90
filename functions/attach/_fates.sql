-- Decides what the first sighting of each row means, and locks the row's open task if it has one.
--
--   counts    It is a failure of that task, or of a new one.
--   twin      report_failure has told it already.
--   known     It has been dealt with, or a person has had the last word on it.
--   replaces  The task is the dead letter of an earlier row with this key.
--   later     The task is locked.
create or replace function mend._fates(q mend._queue, ids bigint[], given mend._details[], stuck_after interval)
returns table (
    fate text, sighting_id bigint, origin text, key text, org text, site text, task_id bigint,
    details mend._details, failed_at timestamptz
)
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    began_at constant timestamptz := (select l.began_at from mend._look l where l.queue_id = q.queue_id);
begin
    return query
    select
        case
            -- An old failure that was out of sight for a while, and so is not known any more.
            when s.origin = 'look' and not (s.details).is_stuck and mend._is_open((latest.task).state) is not true
                and (s.details).mark < greatest(began_at, case
                    when (latest.task).state in ('resolved', 'wontfix') or (latest.task).verdict = 'cancelled'
                        then (latest.task).closed_at
                end) then 'known'
            when latest.task is not distinct from null then case
                when s.origin = 'look' and not mend._is_news(k, (s.details).mark) then 'known' else 'counts' end
            when mend._is_open((latest.task).state) and locked.task is not distinct from null then 'later'
            when k.is_gone and (locked.task).state = 'dead' then 'replaces'
            when s.origin = 'backfill'
                then case when (latest.task).state in ('succeeded', 'cancelled') then 'counts' else 'known' end
            when s.origin = 'look' and not mend._is_news(k, (s.details).mark) then 'known'
            when ((reported.failure).pairing).xact = coalesce(s.xact, ((reported.failure).pairing).xact)
                and locked.task is distinct from null then 'twin'
            when s.origin = 'look' and k.is_stuck and not k.is_gone and (s.details).is_stuck is not true then 'known'
            -- A person closed the task before the outcome of its last try had been seen.
            when s.origin = 'look' and (latest.task).closed_at >= least((s.details).mark, s.since)
                and ((latest.task).state in ('resolved', 'wontfix') or (latest.task).verdict = 'cancelled')
                and ((latest.task).awaited_since is not null or (reported.failure).seq is not null) then 'known'
            else 'counts'
        end,
        s.sighting_id, s.origin, s.key, s.org, s.site, (locked.task).task_id, s.details,
        -- An application may leave the time of an earlier failure in place.
        greatest(coalesce(s.failed_at, moment), (locked.task).awaited_since)
    from (
        select distinct on (x.key collate "C", x.org)
            x.sighting_id, x.origin, x.xact, x.key, x.org, x.site, x.since, d.details,
            case
                when x.origin = 'capture' then x.since
                when (d.details).is_stuck then (d.details).mark + stuck_after
                else (d.details).mark
            end as failed_at
        from (select unnest(ids) as id, unnest(given) as details) u
        join mend._sighting x on x.sighting_id = any (array[u.id])
        cross join lateral (select coalesce(x.details, u.details)) d (details)
        order by x.key collate "C", x.org, x.sighting_id
    ) s
    left join lateral mend._known(q.queue_id, s.org, s.key) k on true
    left join lateral (
        select t as task from mend._task_key y join mend._task t on t.task_id = any (array[y.task_id])
        where (y.key, y.org, y.queue_id) = (mend._indexable(s.key), coalesce(s.org, ''), q.queue_id)
        order by y.place desc
        limit 1
    ) latest on true
    left join lateral (
        select t as task from mend._task t
        where t.task_id = (latest.task).task_id and mend._is_open(t.state)
        for update skip locked
    ) locked on true
    left join lateral (
        select mend._unpaired_failure(coalesce(locked.task, latest.task), 'report') as failure
        where latest.task is distinct from null
        offset 0
    ) reported on true
    order by s.sighting_id;
end;
$$;
