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
    lane text;
    c mend._circuit;
begin
    -- The org's own breaker of this name or, failing that, its lane of a shared one.
    select s.* into b
    from mend._breaker s
    join mend._guard g on g.breaker_id = s.breaker_id
    where s.name = force_breaker.name and mend._reaches(scopes, g.org, g.site)
        and coalesce(s.org = force_breaker.org, true) and coalesce(s.site = force_breaker.site, true)
    order by s.scope = mend._scope(force_breaker.org, force_breaker.site) desc, s.scope desc
    limit 1;
    if not found then
        perform mend._refuse('operator', 'breaker ' || quote_nullable(name), false);
    end if;
    lane := coalesce(b.org, org);
    perform mend._scope_for('operator', lane, b.site);
    perform from mend._breaker s where s.breaker_id = b.breaker_id for no key update;

    q := mend._queue_by_id((
        select min(g.queue_id) from mend._guard g where g.breaker_id = b.breaker_id and coalesce(g.org = lane, true)));
    q.org := lane;
    q.site := b.site;

    -- Forcing or freeing a breaker covers its narrower circuits, unless they have been forced themselves.
    for c in
        select * from mend._circuit s
        where s.circuit_id = any (array(
            select x.circuit_id from mend._circuit x where lane is null and x.breaker_id = b.breaker_id
            union all
            select x.circuit_id from mend._circuit x where x.breaker_id = b.breaker_id and coalesce(x.org, '') = lane
        )) and case
            when (s.org, s.site, s.step) is not distinct from (lane, null, null)
                then wanted <> 'open' or s.forced = 'closed'
            else wanted <> 'open' and coalesce(s.org = lane, lane is null) and s.forced is null
        end
        for update
    loop
        perform mend._announce(q, b, c, is_open => false), mend._close_circuit(c);
        perform mend._call_lines(c.circuit_id, '', 'circuit');
    end loop;

    if wanted <> 'auto' then
        insert into mend._circuit as s (breaker_id, org, opened_at, probe_at, forced)
        values (b.breaker_id, lane, mend.now(), 'infinity', wanted)
        on conflict (breaker_id, coalesce(s.org, ''), coalesce(s.site, ''), coalesce(s.step, ''))
        do update set probe_at = 'infinity', forced = wanted
        returning * into c;
        perform mend._announce(q, b, c, is_open => wanted = 'open');
    end if;
    perform mend._log('force_breaker', q, reason, jsonb_build_object('name', name, 'state', wanted));
end;
$$;

comment on function mend.force_breaker is
'Holds a breaker `open` or `closed`, for everyone or for one `org`, until it is set to `auto`, which '
'closes it and lets it count again. Role: operator.';
