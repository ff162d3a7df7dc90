-- Makes a row's cooldown or `wontfix` outlast the task that recorded it. Pruning leaves what mend._eligibility needs of
-- a row's latest task in mend._swept_row, for as long as the row is in the source, since a cooldown may be lengthened
-- at any time. Only a run can read the source, so `finish_run` forgets the rows that have left it.

-- Remembers those of these closed tasks that are the latest of their rows. The caller is about to delete them.
create or replace function mend._remember_swept_rows(ids bigint[]) returns void
language plpgsql as $$
begin
    insert into mend._swept_row as w (
        queue_id, org, key, site, task_id, run_id, state, closed_at, version, unreported_steps)
    select
        t.queue_id, k.org, k.key, t.site, t.task_id, t.run_id, t.state, t.closed_at, k.version,
        mend._unreported_steps(t)
    from mend._task t
    cross join lateral (
        select y.task_id, y.org, y.key, y.version
        from mend._task_key y
        join mend._task s on s.task_id = any (array[y.task_id])
        where y.queue_id = t.queue_id and y.org = coalesce(t.org, '') and y.key = mend._indexable(t.key)
            and s.run_id is not null
        order by y.place desc
        limit 1
    ) k
    where t.task_id = any (ids) and k.task_id = t.task_id
    on conflict (queue_id, org, key) do update
    set site = excluded.site, task_id = excluded.task_id, run_id = excluded.run_id, state = excluded.state,
        closed_at = excluded.closed_at, version = excluded.version, unreported_steps = excluded.unreported_steps,
        missing_since = null
    where w.task_id < excluded.task_id;
end;
$$;

-- Forgets the remembered rows of a run's org that have left the source, which it reads with the caller's rights. Keys
-- are compared as text, since the source's key may have another type by now.
-- Not for gateways: it reads the source of the run that it is given.
create or replace function mend._forget_departed_rows(run bigint) returns void
language plpgsql set bytea_output = 'hex' set extra_float_digits = 1
set datestyle = 'ISO' set intervalstyle = 'postgres' as $$
declare
    known constant mend._ended_item_list := mend._remembered_rows(run);
    rows_to_read text;
    gone text[];
begin
    if known.keys is null then
        return;
    end if;
    -- This pragma is for plpgsql_check. Each piece of the statements is quoted by the code that makes it.
    perform 'pragma:disable:security_warnings';
    -- The whole source is read only if a key cannot be looked up, since it has been shortened or fits no longer.
    begin
        execute format('select $1::%s[]', mend._column_type(mend._relation(known.source), (known.source).key_column))
        using known.keys;
        select mend._keys_condition(known.source, known.org) into rows_to_read
        where not exists (select from unnest(known.keys) k where k ~ '[.]{3}[0-9a-f]{64}$');
    exception when data_exception or integrity_constraint_violation then
        null;
    end;
    execute format(
        'select array(select unnest($1) except select mend._indexable(%s) collate "default" from %s r where %s)',
        mend._as_text(known.source, (known.source).key_column), mend._relation(known.source),
        coalesce(rows_to_read, mend._org_condition(known.source, known.org)))
    into gone using known.keys;
    perform mend._forget_swept_rows(run, gone, known.keys);
end;
$$;

-- The keys that are remembered for a run's org and site. Checking them is costly, so this returns null
-- for all but the first run to finish on each day. If there is no time to forget them all, it returns a random sample.
create or replace function mend._remembered_rows(run bigint) returns mend._ended_item_list
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run, must_be_running => false);
    today constant timestamptz := date_bin('24 hours', mend.now(), 'epoch');
begin
    if r.queue_id is null or r.status <> 'running' or exists (
        select from mend._run x
        where x.queue_id = r.queue_id and x.finished_at >= today and x.status <> 'abandoned'
            and (x.org, x.site) is not distinct from (r.org, r.site)
    ) then
        return null;
    end if;
    perform mend._require_safe_source(mend._queue_by_id(r.queue_id));

    return (
        select row(s, r.org, null, (
            select array_agg(x.key)
            from (
                select w.key from mend._swept_row w
                where w.queue_id = r.queue_id and w.org = coalesce(r.org, '') and w.site is not distinct from r.site
                order by random()
                limit mend._items_before(mend._stop_at(null), '50 us', most => 2147483647)
            ) x
        ))::mend._ended_item_list
        from mend._source s
        where s.queue_id = r.queue_id
    );
end;
$$;

-- Deletes what is remembered of the rows that are `gone`. A row may come back, as when its table is reloaded, so a
-- cooldown is kept until it is over, and a `wontfix` until the row has been missing for 30 days. A row that is
-- half done is never forgotten. The others of those that were `checked` are in the source.
create or replace function mend._forget_swept_rows(run bigint, gone text[], checked text[]) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run, must_be_running => false);
    now constant timestamptz := mend.now();
    cooldown constant interval := (mend._policy_for(mend._queue_by_id(r.queue_id), null, null, r.org, r.site)).delay;
begin
    update mend._swept_row w
    set missing_since = case when w.missing_since is null then now end
    where w.ctid = any (array(
        select x.ctid from mend._swept_row x
        where x.queue_id = r.queue_id and x.org = coalesce(r.org, '') and x.site is not distinct from r.site
            and x.state = 'wontfix' and (x.missing_since is null) = (x.key in (select unnest(gone)))
            and (x.key in (select unnest(checked))) is true
        for update skip locked));

    delete from mend._swept_row w
    where w.ctid = any (array(
        select x.ctid from mend._swept_row x
        where x.queue_id = r.queue_id and x.org = coalesce(r.org, '') and x.key = any (gone)
            and x.site is not distinct from r.site and x.closed_at + cooldown <= now and x.unreported_steps is null
            and (x.state <> 'wontfix' or x.missing_since <= now - interval '720 hours')
        for update skip locked));
end;
$$;
