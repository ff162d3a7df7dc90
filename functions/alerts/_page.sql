-- What a page says of an incident below its first line, as things stand and as far as the caller can see.
-- With `all_orgs` it counts the same cause in other orgs too.
create or replace function mend._page(id bigint, all_orgs boolean) returns text
language plpgsql set enable_seqscan = off set jit = off as $$
declare
    moment constant timestamptz := mend.now();
    i mend._incident;
    t mend._task;
    whole record;
    ladder record;
    retried_every interval;
    doubts record;
begin
    select * into i from mend._incident s where s.incident_id = id;
    -- Of its first few tasks, one that is not out as a canary.
    select * into t from mend._task s
    where s.task_id = any (array(
        select m.task_id from mend._incident_task m where m.incident_id = id order by m.task_id limit 20))
    order by s.verdict is null, s.task_id limit 1;
    select
        sum((select count(*) from mend._incident_task m where m.incident_id = s.incident_id))::bigint as tasks,
        count(s.org) as orgs, min(s.org) as org,
        min(least(s.opened_at, (select min(f.failed_at) from mend._failure f where f.task_id = s.task_id))) as since
    into whole
    from mend._same_cause(id) s
    where s.incident_id = id or all_orgs and (i.target <> 'owner' or s.owner is not distinct from i.owner);
    ladder := mend._ladder_for(i.queue_id, i.org, i.site);
    select min(a.every) into retried_every from unnest(mend._enclosing(i.org, i.site)) o (scope)
    cross join lateral (
        select * from mend._auto_redrive x where x.queue_id = i.queue_id and x.scope = o.scope offset 0
    ) a
    where mend._is_revivable(t, a.within);

    select count(distinct d.task_id) as tasks, min(d.task_id) as task_id into doubts from mend._doubts_in(id) d;

    return concat_ws(e'\n',
        concat(
            mend._counted(whole.tasks, 'task', 'tasks'),
            case when whole.orgs > 1 then format(' in %s orgs', whole.orgs) else ' in org ' || whole.org end,
            ', failing since ', to_char(whole.since at time zone 'UTC', 'YYYY-MM-DD HH24:MI'), ' UTC.'),
        mend._doubts_in_words(doubts.task_id) || case when doubts.tasks > 1
            then format(' So are steps of %s.', mend._counted(doubts.tasks - 1, 'more task', 'more tasks')) else '' end,
        case when t.verdict is distinct from 'in_doubt' then 'Tried: ' end || concat_ws(', ',
            mend._counted(t.failures, 'attempt', 'attempts') || coalesce(' (' || t.class || ')', ''),
            case when t.on_recovery is not null then 'a recovery' end,
            (select 'undoing its steps' from mend._checkpoint c
                where c.task_id = t.task_id and c.undo = 'undone' limit 1)
        ) || '.',
        concat(
            'Next: ', case
                when t.state <> 'dead'
                    then concat('another try', ' in ' || mend._in_words(greatest(mend._due_at(t) - moment, '0')))
                when t.verdict = 'in_doubt' then 'nothing, until someone checks it and resolves'
                when retried_every is not null then 'a canary is redriven every ' || mend._in_words(retried_every)
                else 'no more tries until someone redrives'
            end, '.',
            ' Unless acknowledged, it goes to ' || ladder.targets[mend._next_rung(i, ladder.targets)] || ' in '
                || mend._in_words(greatest(i.escalated_at + ladder.after - moment, '0')) || '.'),
        'pg-mend incident ' || id);
end;
$$;
