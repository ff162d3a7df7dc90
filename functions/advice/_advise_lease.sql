-- Advice to lengthen the lease. A worker that is killed loses leases too, so that alone is no sign: tasks that do
-- succeed must come close to the end of theirs, or the same tasks must lose theirs again and again.
create or replace function mend._advise_lease(q mend._queue, since timestamptz) returns setof mend._advice
language plpgsql stable as $$
declare
    lost record;
    done record;
    whole constant mend._queue := mend._queue_by_id(q.queue_id);
    advised text;
    a mend._advice;
begin
    if not exists (select from mend._recent_failures(q, since) f where mend._is_lost_lease(f.message)) then
        return;
    end if;
    -- What happened under another lease says nothing of this one.
    select greatest(since, max(s.acted_at) + interval '1 us') into since
    from (
        select l.acted_at, l.detail ->> 'lease' as lease, lag(l.detail ->> 'lease') over (order by l.audit_id) as former
        from mend._audit l
        where l.queue = q.name and l.action = 'create_queue' and l.detail ->> 'lease' is not null
    ) s
    where s.lease is distinct from s.former;

    select
        count(*) as tasks, count(*) filter (where s.times > 1) as repeaters,
        count(*) filter (where t.state = 'succeeded') as recovered, mode() within group (order by t.lease) as lease,
        array_agg(s.task_id) as task_ids, array_agg(s.seq) as seqs
    into lost
    from (
        select f.task_id, count(*) as times, max(f.seq) as seq from mend._recent_failures(q, since) f
        where mend._is_lost_lease(f.message) group by f.task_id
    ) s
    join mend._task t on t.task_id = any (array[s.task_id]);
    if lost.tasks < 10 then
        return;
    end if;

    -- A task that succeeds keeps, in run_at, when its lease would have ended.
    select count(*) filter (where used >= lost.lease * 0.75) as close_calls, max(used) as longest into done
    from mend._successes(q, since, 'infinity', 5000) t, greatest(t.closed_at - (t.run_at - t.lease), '0') used
    where t.lease = lost.lease and (t.failures = 0 or t.class = 'timeout');
    if done.close_calls < 5 and (lost.repeaters < 10 or lost.repeaters * 2 < lost.tasks) then
        return;
    end if;

    advised := mend._rounded_up(least(greatest(lost.lease * 3, done.longest * 2), lost.lease * 10));
    a.finding := format('Tasks outlast their lease of %s. Lengthen it to %s.', mend._rounded_up(lost.lease), advised);
    a.evidence := format(
        '%s lost a lease, %s of them more than once, and %s later succeeded. ',
        mend._counted(lost.tasks, 'task', 'tasks'), lost.repeaters, lost.recovered
    ) || case
        when done.close_calls >= 5
            then format('%s that succeeded used over three quarters of the lease.', done.close_calls)
        else 'A task that crashes its worker looks the same, so check that the workers stayed up.'
    end;
    if lost.lease <> q.lease then
        a.evidence := a.evidence || ' The workers ask for that lease themselves, so change it there.';
    elsif (whole.org, whole.site) is distinct from (q.org, q.site) then
        a.evidence := a.evidence || ' The queue is shared, so have your workers pass the lease to claim or heartbeat.';
    else
        a.statement := mend._statement('create_queue', q, mend._argument('lease', advised));
    end if;
    a.fingerprints := mend._causes_among(lost.task_ids, lost.seqs);
    return next a;
end;
$$;
