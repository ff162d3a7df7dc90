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
    changes constant jsonb := jsonb_build_object(
        'failures', failures,
        'failure_rate', failure_rate::numeric,
        'min_calls', min_calls,
        'sample_window', mend._span(sample_window, 'sample_window', '10 ms'),
        'open_for', mend._span(open_for, 'open_for', '1 ms'),
        'probes', probes,
        'per', mend._word(per, 'per', '{queue,org,site,step}')
    );
    -- A name given with no org is one dependency for everyone, if the caller may speak for everyone.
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
    former_id := mend._breaker_at(q, step);
    if name is null then
        select s.* into b from mend._breaker s where s.breaker_id = former_id;
    end if;
    if b.breaker_id is null then
        b.name := coalesce(mend._name(name, 'name'), concat_ws('/', queue, step));
        b.org := case when not is_shared then q.org end;
        b.site := case when not is_shared then q.site end;
        insert into mend._breaker (name, org, site) values (b.name, b.org, b.site) on conflict do nothing;
        select s.* into strict b from mend._breaker s where s.name = b.name and s.scope = mend._scope(b.org, b.site);
    end if;

    perform mend._scope_for('admin', b.org, b.site);
    perform mend._upsert('mend._breaker', jsonb_build_object('breaker_id', b.breaker_id), changes, reset);
    perform mend._upsert('mend._guard',
        jsonb_build_object('queue_id', q.queue_id, 'org', q.org, 'site', q.site, 'step', mend._name(step, 'step')),
        jsonb_build_object('breaker_id', b.breaker_id), null);

    perform mend._drop_unused_breakers(array[former_id]);
    perform mend._refresh_queue(s) from mend._queue s
    where s.queue_id = any (q.queue_id || array(
        select g.queue_id from mend._guard g
        where g.breaker_id = b.breaker_id
            and b.per is distinct from (select x.per from mend._breaker x where x.breaker_id = b.breaker_id)));
    perform mend._log(
        'set_breaker', q, reason, changes || jsonb_build_object('step', step, 'name', b.name, 'reset', reset));
end;
$$;

comment on function mend.set_breaker is
'Puts a queue, or one step, behind a circuit breaker. It opens after `failures` (5) in a row, or '
'`failure_rate` (0.5) of at least `min_calls` (20) in `sample_window` (1 minute). After `open_for` (1 '
'minute) it admits `probes` (1), and each success then admits more; none of those spends an attempt. With '
'`per` `org`, `site` or `step`, each has a circuit of its own; `queue` gives a watched table one for all '
'its kinds of job. Those that give '
'the same `name` share a breaker; it defaults to `queue` or `queue/step`. Role: admin.';
