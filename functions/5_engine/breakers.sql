-- The public functions and the view that set, force and show circuit breakers. A row of mend._breaker has the
-- thresholds, and each row of mend._breaker_binding puts a queue or a step behind it, so several queues can share one
-- breaker. A breaker's state is not in those tables. A closed breaker only counts calls (breaker_calls.sql), and one
-- that trips gets a row of mend._circuit for the length of the outage (circuits.sql).

create or replace function mend.set_breaker(
    queue text,
    step text default null,
    name text default null,
    org text default null,
    site text default null,
    failures integer default null,
    failure_rate double precision default null,
    min_calls integer default null,
    sample_window interval default null,
    open_for interval default null,
    probes integer default null,
    reset text[] default null,
    reason text default null,
    per text default null
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', org, site);
    scope constant mend._scope := mend._scope_in(q, org, site);
    changes constant jsonb := jsonb_build_object(
        'failures', failures,
        'failure_rate', failure_rate::numeric,
        'min_calls', min_calls,
        'sample_window', mend._duration(sample_window, 'sample_window', '10 ms'),
        'open_for', mend._duration(open_for, 'open_for', '1 ms'),
        'probes', probes,
        'per', mend._word(per, 'per', '{queue,org,site,step}')
    );
    -- A named breaker with no org or site is shared by all orgs, provided that the caller is an admin of all orgs.
    is_shared constant boolean :=
        name is not null and org is null and site is null and '' = any (mend._scopes('admin'));
    former_id bigint;
    b mend._breaker;
begin
    perform
        mend._require(failures >= 1, 'failures', failures, 'at least 1'),
        mend._require(failure_rate > 0 and failure_rate <= 1, 'failure_rate', failure_rate, 'above 0 and at most 1'),
        mend._require(min_calls >= 1, 'min_calls', min_calls, 'at least 1'),
        mend._require(probes between 1 and 1000, 'probes', probes, 'from 1 to 1000'),
        mend._require_step(q, step);

    perform from mend._queue s where s.queue_id = q.queue_id for no key update;
    former_id := mend._breaker_at(q, scope, step);
    if name is null then
        select s.* into b from mend._breaker s where s.breaker_id = former_id;
    end if;
    if b.breaker_id is null then
        b.name := coalesce(mend._name(name, 'name'), concat_ws('/', queue, step));
        b.org := case when not is_shared then scope.org end;
        b.site := case when not is_shared then scope.site end;
        insert into mend._breaker (name, org, site) values (b.name, b.org, b.site) on conflict do nothing;
        select s.* into strict b from mend._breaker s
        where s.name = b.name and s.scope = mend._scope_key(b.org, b.site);
    end if;

    perform mend._scope_for('admin', b.org, b.site);
    perform mend._upsert('mend._breaker', jsonb_build_object('breaker_id', b.breaker_id), changes, reset);
    perform mend._upsert('mend._breaker_binding',
        jsonb_build_object(
            'queue_id', q.queue_id, 'org', scope.org, 'site', scope.site, 'step', mend._name(step, 'step')),
        jsonb_build_object('breaker_id', b.breaker_id), null);

    perform mend._drop_unused_breakers(array[former_id]);
    -- The other queues that share the breaker cache only whether it has a `per`, so they need a refresh if that
    -- changed.
    perform mend._refresh_queue(s) from mend._queue s
    where s.queue_id = any (q.queue_id || array(
        select g.queue_id from mend._breaker_binding g
        where g.breaker_id = b.breaker_id
            and b.per is distinct from (select x.per from mend._breaker x where x.breaker_id = b.breaker_id)));
    perform mend._log(
        'set_breaker', q.name, scope, reason,
        changes || jsonb_build_object('step', step, 'name', b.name, 'reset', reset));
end;
$$;

comment on function mend.set_breaker is
'Puts a queue, or one step, behind a circuit breaker. It opens after `failures` (5) in a row, or '
'`failure_rate` (0.5) of at least `min_calls` (20) in `sample_window` (1 minute). After `open_for` (1 '
'minute) it admits `probes` (1), and each that saves a step or succeeds admits more; none spends an attempt. With '
'`per` `org`, `site` or `step`, each has a circuit of its own; `queue` gives a watched table one for all '
'its kinds of job. Queues and steps that give the same `name` share a breaker; the name defaults to '
'`queue` or `queue/step`. Role: admin.';

create or replace function mend.unset_breaker(
    queue text,
    step text default null,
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
    former_id bigint;
    was_set boolean;
begin
    perform from mend._queue s where s.queue_id = q.queue_id for no key update;
    former_id := mend._breaker_at(q, scope, step);
    was_set := mend._unset(
        'unset_breaker', 'mend._breaker_binding', q, scope, jsonb_build_object('step', step), reason);
    perform mend._drop_unused_breakers(array[former_id]);
    return was_set;
end;
$$;

comment on function mend.unset_breaker is
'Takes a queue or step out from behind its breaker. A breaker with nothing behind it is dropped. Role: '
'admin.';

create or replace function mend.force_breaker(
    name text,
    state text,
    org text default null,
    site text default null,
    reason text default null
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._require_scopes('operator');
    wanted constant text := mend._word(coalesce(state, ''), 'state', '{open,closed,auto}');
    b mend._breaker;
    q mend._queue;
    for_org text;
    c mend._circuit;
begin
    -- Prefer the org's own breaker of this name. Failing that, force the org's circuit of a shared breaker.
    select s.* into b
    from mend._breaker s
    join mend._breaker_binding g on g.breaker_id = s.breaker_id
    where s.name = force_breaker.name and mend._overlaps(scopes, g.org, g.site)
        and coalesce(s.org = force_breaker.org, true) and coalesce(s.site = force_breaker.site, true)
    order by s.scope = mend._scope_key(force_breaker.org, force_breaker.site) desc, s.scope desc
    limit 1;
    if not found then
        perform mend._refuse('operator', 'breaker ' || quote_nullable(name), false);
    end if;
    for_org := coalesce(b.org, org);
    perform mend._scope_for('operator', for_org, b.site);
    perform from mend._breaker s where s.breaker_id = b.breaker_id for no key update;

    q := mend._queue_by_id((
        select min(g.queue_id) from mend._breaker_binding g
        where g.breaker_id = b.breaker_id and coalesce(g.org = for_org, true)));

    -- Close the circuits that the new state replaces. `closed` and `auto` also close the narrower circuits, except
    -- those that have been forced themselves.
    for c in
        select * from mend._circuit s
        where s.circuit_id = any (array(
            select x.circuit_id from mend._circuit x where for_org is null and x.breaker_id = b.breaker_id
            union all
            select x.circuit_id from mend._circuit x where x.breaker_id = b.breaker_id and coalesce(x.org, '') = for_org
        )) and case
            when (s.org, s.site, s.step) is not distinct from (for_org, null, null)
                then wanted <> 'open' or s.forced = 'closed'
            else wanted <> 'open' and coalesce(s.org = for_org, for_org is null) and s.forced is null
        end
        for update
    loop
        perform mend._alert_of_circuit(q, b, c, is_open => false), mend._close_circuit(c);
        perform mend._wake_wait_lists(c.circuit_id, '', 'circuit');
    end loop;

    if wanted <> 'auto' then
        insert into mend._circuit as s (breaker_id, org, opened_at, probe_at, forced)
        values (b.breaker_id, for_org, mend.now(), 'infinity', wanted)
        on conflict (breaker_id, coalesce(s.org, ''), coalesce(s.site, ''), coalesce(s.step, ''))
        do update set probe_at = 'infinity', forced = wanted
        returning * into c;
        perform mend._alert_of_circuit(q, b, c, is_open => wanted = 'open');
    end if;
    perform mend._log(
        'force_breaker', q.name, (for_org, b.site), reason, jsonb_build_object('name', name, 'state', wanted));
end;
$$;

comment on function mend.force_breaker is
'Keeps a breaker `open` or `closed`, for everyone or for one `org`, until it is set to `auto`, which '
'closes it and lets it count again. Role: operator.';

create or replace view mend.breakers with (security_invoker = true) as
with listed as (
    select s.breaker_id, s.org, null as site, null as step from mend._breaker as s
    union
    select s.breaker_id, s.org, s.site, s.step from mend._circuit as s
)

select
    b.name,
    case when c.circuit_id is null then b.org else c.org end as org,
    coalesce(c.site, b.site) as site,
    case
        when c.circuit_id is null or c.forced = 'closed' then 'closed'
        when c.probe_at > mend.now() then 'open'
        when mend._is_caught_up(c.circuit_id) then 'closed'
        else 'half_open'
    end as state,
    c.forced is not null as forced,
    case when (c.forced is distinct from 'closed') then c.opened_at end as opened_at,
    nullif(c.probe_at, 'infinity') as probe_at,
    array(
        select concat_ws('/', q.name, g.step)
        from mend._breaker_binding as g
        inner join mend._queue as q on g.queue_id = q.queue_id
        where g.breaker_id = b.breaker_id
        order by q.name, g.step -- noqa: RF01
    ) as guards,
    c.step,
    case when c.forced is null then c.credit end as admits
from mend._breaker as b
inner join listed on b.breaker_id = listed.breaker_id
left join mend._circuit as c
    on b.breaker_id = c.breaker_id and coalesce(listed.org, '') = coalesce(c.org, '')
        and coalesce(listed.site, '') = coalesce(c.site, '') and coalesce(listed.step, '') = coalesce(c.step, '');

comment on view mend.breakers is
'A row for each breaker, and one more for each org, site or step that has a circuit of its own.';
comment on column mend.breakers.name is 'The breaker.';
comment on column mend.breakers.org is 'The organization that this row is about; null for everyone.';
comment on column mend.breakers.site is 'The site, if any.';
comment on column mend.breakers.state is
'`open`, `half_open` (it admits probes, or is in its slow start) or `closed` (it holds nothing back).';
comment on column mend.breakers.forced is 'Whether `force_breaker` has set this state.';
comment on column mend.breakers.opened_at is 'When it opened.';
comment on column mend.breakers.probe_at is 'When it admits probes.';
comment on column mend.breakers.guards is 'The queues and steps behind it.';
comment on column mend.breakers.step is 'The step or kind of job that this row is about, if any.';
comment on column mend.breakers.admits is 'Until an outage is over, how many starts its successes have earned.';

-- The id of the breaker that is bound to exactly this queue, org, site and step, or null.
create or replace function mend._breaker_at(q mend._queue, scope mend._scope, for_step text) returns bigint
language sql stable as $$
    select g.breaker_id from mend._breaker_binding as g
    where g.queue_id = q.queue_id and g.scope = mend._scope_key(scope.org, scope.site)
        and g.step is not distinct from for_step;
$$;

-- Deletes those of these breakers that have no binding left, and their call counts.
create or replace function mend._drop_unused_breakers(ids bigint[]) returns void
language plpgsql as $$
declare
    gone bigint[];
begin
    with dropped as (
        delete from mend._breaker b
        where b.breaker_id = any (ids)
            and not exists (select from mend._breaker_binding g where g.breaker_id = b.breaker_id offset 0)
        returning b.breaker_id
    )
    select array_agg(d.breaker_id) into gone from dropped d;
    perform mend._drop_counts(gone);
end;
$$;
