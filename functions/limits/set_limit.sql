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
    changes constant jsonb := jsonb_build_object(
        'per', mend._word(per, 'per', '{org,site,step}'),
        'concurrency', concurrency,
        'rate', rate,
        'period', mend._span(period, 'period', '1 ms'));
    -- A name given with no org is one provider for everyone, if the caller may speak for everyone.
    is_shared constant boolean :=
        name is not null and org is null and site is null and '' = any (mend._scopes('admin'));
    l mend._limit;
    concerned bigint[];
begin
    perform
        mend._require(concurrency between 1 and 100000, 'concurrency', concurrency, 'from 1 to 100000'),
        mend._require(rate >= 1, 'rate', rate, 'at least 1; mend.pause stops a queue'),
        mend._require_step(q, step);

    -- A shared limit locks each of its queues, in no order.
    perform pg_advisory_xact_lock(hashtextextended('pg_mend limits', 0)) where name is not null;
    perform from mend._queue s where s.queue_id = q.queue_id for no key update;
    l.name := coalesce(mend._name(name, 'name'), (
        -- Left out, it is the one that is there, unless others share that.
        select case when count(*) = 1 then min(s.name) end
        from mend._limited g join mend._limit s on s.limit_id = any (array[g.limit_id])
        where g.queue_id = q.queue_id and g.scope = mend._scope(q.org, q.site)
            and g.step is not distinct from set_limit.step and s.scope = g.scope
            and not exists (
                select from mend._limited o where o.limit_id = g.limit_id and o.queue_id <> g.queue_id offset 0)
    ), concat_ws('/', queue, step));
    l.org := case when not is_shared then q.org end;
    l.site := case when not is_shared then q.site end;
    insert into mend._limit (name, org, site, scope) values (l.name, l.org, l.site, mend._scope(l.org, l.site))
    on conflict do nothing;
    select s.* into strict l from mend._limit s where s.name = l.name and s.scope = mend._scope(l.org, l.site);

    perform mend._upsert('mend._limit', jsonb_build_object('limit_id', l.limit_id), changes, reset);
    perform mend._require(
        num_nonnulls(s.concurrency, s.rate) > 0, 'concurrency', null::text, 'given, or rate, or both')
    from mend._limit s where s.limit_id = l.limit_id;
    perform mend._upsert('mend._limited', jsonb_build_object(
        'queue_id', q.queue_id, 'org', q.org, 'site', q.site, 'step', step, 'limit_id', l.limit_id), '{}', null);
    -- The other queues that share it are concerned only if it has changed.
    concerned := q.queue_id || array(
        select distinct g.queue_id from mend._limited g
        where g.limit_id = l.limit_id and (select s::text from mend._limit s where s.limit_id = l.limit_id) <> l::text);

    -- A task would wait at the step for the slot or the start that its own claim has used.
    perform mend._require(false, 'name', l.name, 'different for a queue and for its step')
    from unnest(concerned) c (queue_id)
    cross join lateral (
        select * from mend._limited x
        where x.limit_id = l.limit_id and x.queue_id = c.queue_id and x.step is null offset 0
    ) whole
    cross join lateral (
        select * from mend._limited x where x.limit_id = l.limit_id and x.queue_id = c.queue_id offset 0
    ) part
    where part.step is not null
        and (select s.per from mend._limit s where s.limit_id = l.limit_id) is distinct from 'step'
        and coalesce(part.org = whole.org, true) and coalesce(part.site = whole.site, true);

    perform mend._refresh_queue(s) from mend._queue s where s.queue_id = any (concerned);
    perform mend._log(
        'set_limit', q, reason, changes || jsonb_build_object('step', step, 'name', l.name, 'reset', reset));
end;
$$;

comment on function mend.set_limit is
'Lets at most `concurrency` tasks of a queue or step run at once, and at most `rate` start in any `period` (1 '
'second), across all workers. With `per` `org`, `site` or `step`, each has that much to itself. Waiting spends '
'no attempt. Those that give the same `name` share a limit, and a queue can be under several. With no `name`, it '
'sets the one that is the queue''s or step''s alone. Role: admin.';
