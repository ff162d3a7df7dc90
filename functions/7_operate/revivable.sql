-- Which dead letters an automatic redrive may run again, and when it next will. Where `set_auto_redrive` has been
-- called, its setting decides. Everywhere else only the victims of an outage are revived, and those of one cause are
-- taken together across its orgs. Nothing here writes. mend._page_body calls it with a worker's own rights, so it reads
-- only what a grantee may. For the planner idioms, see "Planner idioms" in docs/CONTRIBUTING.md.

-- The narrowest setting that encloses an org and site, or nulls if there is none.
create or replace function mend._auto_redrive_for(queue bigint, for_org text, for_site text) returns mend._auto_redrive
language plpgsql stable as $$
begin
    return (
        select a.s from unnest(mend._enclosing(for_org, for_site)) o (scope)
        cross join lateral (
            select s from mend._auto_redrive s where s.queue_id = queue and s.scope = o.scope offset 0
        ) a
        order by (a.s).site nulls last, (a.s).org nulls last limit 1);
end;
$$;

-- Whether an automatic redrive may run a task again: it died of its errors alone, none of its steps has been undone, it
-- has no deadline, its very first failure is no older than `within`, and nobody has turned automatic redrives off. The
-- row of a table's task must still be failed, or there is nothing to requeue and the canary would never answer.
create or replace function mend._is_revivable(t mend._task, within interval) returns boolean
language plpgsql as $$
declare
    q mend._queue;
    max_age interval;
    failed_since timestamptz;
begin
    -- Only these columns are read, since a grantee's rights leave out `channel`.
    select s.queue_id, s.kind, s.policy, s.has_narrow_policies into q.queue_id, q.kind, q.policy, q.has_narrow_policies
    from mend._queue s where s.queue_id = t.queue_id;
    max_age := (mend._policy_of_task(q, t)).max_age;
    -- A max_age below the default of 72 hours says when the work is obsolete, so it shortens `within`.
    failed_since := mend.now() - least(within, case when max_age < '72 hours' then max_age end);
    return t.state = 'dead' and t.stop_reason in ('exhausted', 'permanent') and t.deadline is null
        and exists (
            select from mend._failure f where f.task_id = t.task_id and f.seq = 1 and f.failed_at >= failed_since)
        and not exists (
            select from mend._checkpoint c where c.task_id = t.task_id and c.undo in ('pending', 'undone', 'resolved'))
        and not exists (select from mend._watch w where w.queue_id = t.queue_id and not w.retry)
        and not exists (
            select from mend._known_row k
            where (k.queue_id, k.key, k.org) = (t.queue_id, mend._indexable(t.key), coalesce(t.org, ''))
                and (k.seen_as <> 'failed') is true)
        and (mend._auto_redrive_for(t.queue_id, t.org, t.site)).enabled is not false;
end;
$$;

-- Whether a task is revived with no setting: it ran out of the default number of attempts on an error that passes.
create or replace function mend._is_outage_victim(t mend._task) returns boolean
language plpgsql as $$
declare
    f mend._failure;
begin
    -- An alert that was not delivered is raised afresh if it is still owed, so the old one must stay dead.
    if (t.stop_reason = 'exhausted' and t.class in ('transient', 'timeout') and t.queue_id <> 0) is not true then
        return false;
    end if;
    select * into f from mend._failure s where s.task_id = t.task_id and s.spent order by s.seq desc limit 1;
    return f.class in ('transient', 'timeout') and f.predates_auto_redrive is null
        -- Such a timeout is a crash: an expired lease, or a job table's stuck row. The task may be what kills workers.
        and f.rule is distinct from 'given by pg_mend'
        and (mend._auto_redrive_for(t.queue_id, t.org, t.site)).queue_id is null
        -- Whoever chose a number of attempts meant it, even if it equals the default.
        and not exists (
            select from unnest(mend._enclosing(t.org, t.site)) o (scope)
            cross join lateral (
                select * from mend._policy x where x.queue_id = t.queue_id and x.scope = o.scope offset 0
            ) p
            where p.max_attempts is not null and (p.class is null or p.class = f.class)
                and (p.step is null or p.step in (f.step, mend._step_base_name(f.step))))
        and not exists (select from mend._doubt d where d.task_id = t.task_id)
        and not exists (select from mend._redriven d where d.task_id = t.task_id and d.released_at is null)
        -- An undo or a recovery is wanted only while the task that it serves still waits for it.
        and (t.parent_id is null
            or exists (select from mend._task p where p.task_id = t.parent_id and p.child_id = t.task_id))
        and mend._is_revivable(t, '72 hours');
end;
$$;

-- The open incidents of a cause, in one org or, if `only_org` is null, in all.
create or replace function mend._incidents_of_cause(queue bigint, cause text, kind text, only_org text)
returns setof mend._incident
language sql stable as $$
    select i.* from mend._incident as i
    where i.queue_id = queue and i.fingerprint = cause and i.closed_at is null and i.step is not distinct from kind
        and coalesce(i.org = only_org, only_org is null);
$$;

-- Those of them that nobody has taken over. An acknowledgement takes over its own incident. If it was made by someone
-- who acts for all orgs, it also takes over the others that were open by then.
create or replace function mend._unattended_incidents(queue bigint, cause text, kind text, only_org text)
returns setof mend._incident
language sql stable as $$
    select i.* from mend._incidents_of_cause(queue, cause, kind, only_org) as i
    where i.acknowledged_at is null and i.opened_at > coalesce((
        select max(a.acknowledged_at) from mend._incidents_of_cause(queue, cause, kind, only_org) as a
        where a.is_acknowledged_for_all
    ), '-infinity');
$$;

-- Those of an incident's tasks that ran out of attempts, with the least tried first, so that a task with a fault of its
-- own goes to the back. To bound the work only the newest are read, and the others come into view as those succeed.
create or replace function mend._exhausted_in(incident bigint) returns setof mend._task
language sql stable as $$
    select t.*
    from (
        select s.task_id from mend._incident_task as s where s.incident_id = incident
        order by s.task_id desc limit 20000
    ) as m
    cross join lateral (select * from mend._task as s where s.task_id = m.task_id offset 0) as t
    where t.state = 'dead' and t.stop_reason = 'exhausted' and t.class in ('transient', 'timeout')
    order by t.failures, t.task_id
    offset 0;
$$;

-- How many victims the cause of an incident holds, counting no further than the five that make it an outage. Null if
-- people have taken all of it over.
create or replace function mend._count_victims(i mend._incident, only_org text) returns bigint
language plpgsql as $$
begin
    return (
        select count(*) from (
            select from mend._unattended_incidents(i.queue_id, i.fingerprint, i.step, only_org) s
            cross join lateral mend._exhausted_in(s.incident_id) t
            where mend._is_outage_victim(t)
            limit 5
        ) victims
        having exists (select from mend._unattended_incidents(i.queue_id, i.fingerprint, i.step, only_org)));
end;
$$;

-- When the oldest open incident of a cause opened.
create or replace function mend._cause_opened_at(i mend._incident, only_org text) returns timestamptz
language sql stable as $$
    select min(s.opened_at) from mend._incidents_of_cause(i.queue_id, i.fingerprint, i.step, only_org) as s;
$$;

-- The latest redrive of an incident's outage, or nulls. One that was over before any of the cause's open incidents
-- began belongs to an earlier outage.
create or replace function mend._last_redrive_of_cause(i mend._incident, only_org text) returns mend._redrive
language plpgsql stable as $$
declare
    last constant mend._redrive := (
        select r from mend._redrive r
        where r.fingerprint = i.fingerprint and r.queue_id = i.queue_id and r.step is not distinct from i.step
            and coalesce(r.org = only_org, true)
        order by r.redrive_id desc limit 1);
begin
    return case when last.state = 'releasing' or last.wave_at >= mend._cause_opened_at(i, only_org) then last end;
end;
$$;

-- When an incident's cause is next due a canary, given the `last` redrive of its outage.
create or replace function mend._canary_due_at(i mend._incident, only_org text, last mend._redrive) returns timestamptz
language sql stable as $$
    select coalesce(last.wave_at + last.next_wait, mend._cause_opened_at(i, only_org) + interval '5 minutes');
$$;

-- What an automatic redrive will do next for an incident, in words for a page. Null if it will do nothing.
create or replace function mend._next_auto_redrive(i mend._incident) returns text
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
    now constant timestamptz := mend.now();
    a constant mend._auto_redrive := mend._auto_redrive_for(i.queue_id, i.org, i.site);
    last mend._redrive;
    victims bigint;
begin
    if a.queue_id is not null then
        return (
            select 'a canary is redriven every ' || mend._in_words(a.every)
            from (select s from mend._tasks_in(i.incident_id) s limit 20) t
            where mend._is_revivable(t.s, a.within) limit 1);
    end if;

    victims := mend._count_victims(i, null);
    last := mend._last_redrive_of_cause(i, null);
    if victims is null or last.next_wait = last.within then
        return null;
    elsif last.state = 'releasing' then
        return case
            when last.has_passed then 'its tasks are being tried again automatically, at a growing pace'
            else 'one task is being tried again automatically, and the rest follow if it succeeds'
        end;
    elsif victims = 5 then
        return format('one task is tried again automatically in %s, and the rest follow if it succeeds',
            mend._in_words(greatest(mend._canary_due_at(i, null, last) - now + '59 seconds', '1 minute')));
    end if;

    -- The first page of an outage goes out with its first dead letter, while the other tasks still have a retry left.
    return (
        select 'if five tasks end like this, one is tried again automatically, and the rest follow if it succeeds'
        from (
            select t.class from mend._task t
            where victims > 0 and t.queue_id = i.queue_id and t.closed_at is null and t.run_at < 'infinity'
            order by t.run_at limit 1000
        ) t
        where t.class in ('transient', 'timeout')
        having count(*) + victims >= 5);
end;
$$;
