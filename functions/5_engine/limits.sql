-- The public functions and the view that set and show concurrency and rate limits. A row of mend._limit has the
-- figures, and each row of mend._limit_binding puts a queue or a step under it. limit_usage.sql does the counting that
-- enforces them, and limit_recount.sql adds the work that began before a limit was set. For `offset 0` and the like,
-- see "Planner idioms" in docs/CONTRIBUTING.md.

create or replace function mend.set_limit(
    queue text,
    step text default null,
    name text default null,
    per text default null,
    concurrency integer default null,
    rate integer default null,
    period interval default null,
    org text default null,
    site text default null,
    reset text[] default null,
    reason text default null
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', org, site);
    scope constant mend._scope := mend._scope_in(q, org, site);
    changes constant jsonb := jsonb_build_object(
        'per', mend._word(per, 'per', '{org,site,step}'),
        'concurrency', concurrency,
        'rate', rate,
        'period', mend._duration(period, 'period', '1 ms'));
    -- A named limit with no org or site is shared by all orgs, provided that the caller is an admin of all orgs.
    is_shared constant boolean :=
        name is not null and org is null and site is null and '' = any (mend._scopes('admin'));
    l mend._limit;
    changed mend._limit;
    was_bound boolean;
    affected bigint[];
begin
    perform
        mend._require(concurrency between 1 and 100000, 'concurrency', concurrency, 'from 1 to 100000'),
        mend._require(rate >= 1, 'rate', rate, 'at least 1; mend.pause stops a queue'),
        mend._require_step(q, step);

    -- Changing a shared limit locks each of its queues in no fixed order, so two such calls at once could deadlock.
    perform pg_advisory_xact_lock(hashtextextended('pg_mend limits', 0)) where name is not null;
    perform from mend._queue s where s.queue_id = q.queue_id for no key update;
    l.name := coalesce(mend._name(name, 'name'), (
        -- With no name given, use the one limit that is already bound here, unless another queue shares it.
        select case when count(*) = 1 then min(s.name) end
        from mend._limit_binding g join mend._limit s on s.limit_id = any (array[g.limit_id])
        where g.queue_id = q.queue_id and g.scope = mend._scope_key(scope.org, scope.site)
            and g.step is not distinct from set_limit.step and s.scope = g.scope
            and not exists (
                select from mend._limit_binding o where o.limit_id = g.limit_id and o.queue_id <> g.queue_id offset 0)
    ), concat_ws('/', queue, step));
    l.org := case when not is_shared then scope.org end;
    l.site := case when not is_shared then scope.site end;
    insert into mend._limit (name, org, site, scope) values (l.name, l.org, l.site, mend._scope_key(l.org, l.site))
    on conflict do nothing;
    select s.* into strict l from mend._limit s where s.name = l.name and s.scope = mend._scope_key(l.org, l.site);

    perform mend._upsert('mend._limit', jsonb_build_object('limit_id', l.limit_id), changes, reset);
    select * into changed from mend._limit s where s.limit_id = l.limit_id;
    perform mend._require(
        num_nonnulls(changed.concurrency, changed.rate) > 0, 'concurrency', null::text, 'given, or rate, or both');
    was_bound := exists (
        select from mend._limit_binding g
        where g.queue_id = q.queue_id and g.scope = mend._scope_key(scope.org, scope.site)
            and (g.step, g.limit_id) is not distinct from (set_limit.step, l.limit_id));
    perform mend._upsert('mend._limit_binding', jsonb_build_object(
        'queue_id', q.queue_id, 'org', scope.org, 'site', scope.site, 'step', step, 'limit_id', l.limit_id),
        '{}', null);
    -- The other queues that share the limit are affected only if its row has changed.
    affected := q.queue_id || array(
        select distinct g.queue_id from mend._limit_binding g
        where g.limit_id = l.limit_id and g.queue_id <> q.queue_id and changed is distinct from l);

    -- One limit may not cover both a queue and a step of it. A task would wait at the step for the slot or the start
    -- that its own claim has used.
    perform mend._require(false, 'name', l.name, 'different for a queue and for its step')
    from unnest(affected) c (queue_id)
    cross join lateral (
        select * from mend._limit_binding x
        where x.limit_id = l.limit_id and x.queue_id = c.queue_id and x.step is null offset 0
    ) whole
    cross join lateral (
        select * from mend._limit_binding x where x.limit_id = l.limit_id and x.queue_id = c.queue_id offset 0
    ) part
    where part.step is not null and changed.per is distinct from 'step'
        and coalesce(part.org = whole.org, true) and coalesce(part.site = whole.site, true);

    perform mend._refresh_queue(s) from mend._queue s where s.queue_id = any (affected);
    if not was_bound or changed is distinct from l then
        perform mend._count_work_under_way(l, changed, affected);
    end if;
    perform mend._log(
        'set_limit', q.name, scope, reason,
        changes || jsonb_build_object('step', step, 'name', l.name, 'reset', reset));
end;
$$;

comment on function mend.set_limit is
'Lets at most `concurrency` tasks of a queue or step run at once, and at most `rate` start in any `period` (1 '
'second), across all workers and counting the work that is already under way. With `per` `org`, `site` or `step`, '
'each has that much to itself. Waiting spends no attempt. Queues and steps that give the same `name` share a limit, '
'and a queue can be under several. With no `name`, it sets the limit that this queue or step does not share. '
'Role: admin.';

create or replace function mend.unset_limit(
    queue text,
    step text default null,
    name text default null,
    org text default null,
    site text default null,
    reason text default null
) returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', org, site);
    scope constant mend._scope := mend._scope_in(q, org, site);
    ids constant bigint[] := array(
        select g.limit_id from mend._limit_binding g
        where g.queue_id = q.queue_id and g.scope = mend._scope_key(scope.org, scope.site));
    id bigint;
    was_set boolean := false;
begin
    for id in
        select l.limit_id from mend._limit l where coalesce(l.name = unset_limit.name, true) and l.limit_id = any (ids)
    loop
        was_set := mend._unset(
            'unset_limit', 'mend._limit_binding', q, scope, jsonb_build_object('step', step, 'limit_id', id), reason
        ) or was_set;
    end loop;
    perform mend._drop_unused_limits(ids);
    return was_set;
end;
$$;

comment on function mend.unset_limit is
'Takes a queue, or the `step` that is named, out from under the limit of this `name` or all of its limits. '
'Role: admin.';

create or replace view mend.limits with (security_invoker = true) as
select
    l.name,
    l.org,
    l.site,
    l.per,
    l.concurrency,
    l.rate,
    l.period,
    array(
        select concat_ws('/', q.name, g.step)
        from mend._limit_binding as g
        inner join mend._queue as q on g.queue_id = q.queue_id
        where g.limit_id = l.limit_id
        order by q.name, g.step -- noqa: RF01
    ) as guards
from mend._limit as l;

comment on view mend.limits is 'A row for each limit. `holds` says which are holding work back.';
comment on column mend.limits.name is 'The limit.';
comment on column mend.limits.org is 'The organization, if any.';
comment on column mend.limits.site is 'The site, if any.';
comment on column mend.limits.per is '`org`, `site` or `step`, if each has the limit to itself.';
comment on column mend.limits.concurrency is 'How many may run at once.';
comment on column mend.limits.rate is 'How many may start in a period.';
comment on column mend.limits.period is 'That period.';
comment on column mend.limits.guards is 'The queues and steps under it.';

-- Deletes those of these limits that have no binding left.
create or replace function mend._drop_unused_limits(ids bigint[]) returns void
language plpgsql as $$
begin
    delete from mend._limit l
    where l.limit_id = any (ids)
        and not exists (select from mend._limit_binding g where g.limit_id = l.limit_id offset 0);
end;
$$;
