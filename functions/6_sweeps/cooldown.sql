-- Decides which rows of a sweep's source are eligible, and orders those whose cooldown is over. mend._eligibility gives
-- each row the pass of a run that may take it. In the `cooled` pass, a sweep with no order_column takes first the rows
-- whose cooldown began earliest, since in key order a limited budget would go to the same rows in every run. That order
-- is saved in mend._cooled_row at the start of the pass, so that a run need not read the whole source for each batch.
-- `next_items` enters through mend._read_cooled_rows.
--
-- A bookmark is the sort value and the key of the last row dealt with. In this pass the sort value is the row's `place`
-- in the list, which is an array of when its cooldown began, in microseconds, and its number in the source.

-- The next batch of a run's cooled-down rows, read with the caller's rights. The first call of a pass makes the list.
-- Returns null if `ends_at` comes before the list is complete, and a later call goes on with it.
create or replace function mend._read_cooled_rows(
    run bigint, s mend._source, for_org text, bookmark text[], batch_size integer, ends_at timestamptz
) returns mend._item[]
language plpgsql as $$
declare
    rows_before bigint := coalesce(bookmark[3]::bigint, 0);
    pace interval := interval '200 us';
    began_at timestamptz;
    size integer;
    batch mend._item[];
    fresh jsonb;
begin
    -- With no sort value, there is no list yet. While it is made, the bookmark walks the source by key alone, and
    -- its third element counts the rows so far.
    if bookmark[1] is null then
        bookmark := case when rows_before > 0 then bookmark end;
        loop
            began_at := clock_timestamp();
            size := mend._items_before(ends_at, pace);
            batch := mend._read_items(s, for_org, bookmark, size);
            bookmark := mend._list_cooled_rows(run, batch, rows_before, is_last_batch => cardinality(batch) < size);
            exit when bookmark[1] is not null;
            if clock_timestamp() >= ends_at then
                return null::mend._item[];
            end if;
            rows_before := rows_before + size;
            pace := (clock_timestamp() - began_at) / size;
        end loop;
    end if;

    batch := mend._next_cooled_rows(run, batch_size);
    if cardinality(batch) = 0 then
        return batch;
    end if;
    select jsonb_object_agg(i.key, to_jsonb(i)) into fresh
    from unnest(mend._read_items(s, for_org, null, null, array(select p.key from unnest(batch) p))) i;

    -- A row that has left the source since it was listed stays in the batch, because a short batch would end the pass.
    -- An infinite attempted_at keeps it from being eligible.
    return array(
        select row(
            p.key, fresh -> p.key ->> 'version',
            case when fresh ? p.key then (fresh -> p.key ->> 'attempted_at')::timestamptz else 'infinity' end,
            p.sort_value
        )::mend._item
        from unnest(batch) p);
end;
$$;

-- Adds the cooled-down rows of a batch of the source to a run's list. `rows_before` is the number of source rows in
-- earlier batches, and 0 starts a new list. Saves and returns the run's bookmark.
create or replace function mend._list_cooled_rows(
    run bigint, items mend._item[], rows_before bigint, is_last_batch boolean
) returns text[]
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run, must_be_running => true);
    cooldown constant interval := (mend._policy_for(mend._queue_by_id(r.queue_id), null, null, r.org, r.site)).delay;
    -- At the end the sort value is the empty array, which is before every `place` and, being not null, shows that the
    -- list exists. The key is then not used.
    reached constant text[] := case
        when is_last_batch then array['{}', '']
        else array[null, (items[cardinality(items)]).key, (rows_before + cardinality(items))::text]
    end;
begin
    if rows_before = 0 then
        delete from mend._cooled_row x where x.run_id = run;
    end if;
    update mend._run s set bookmark = reached where s.run_id = run;

    insert into mend._cooled_row (run_id, place, key)
    select
        run, array[(extract(epoch from greatest(s.since, 'epoch')) * 1000000)::bigint, rows_before + s.ordinal], s.key
    from mend._eligibility(r, items, cooldown, mend.now()) s
    where s.eligibility = 'cooled';
    return reached;
end;
$$;

-- The batch of a run's list that follows its bookmark. Each item has only its key, and its `place` as the sort value.
create or replace function mend._next_cooled_rows(run bigint, batch_size integer) returns mend._item[]
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run, must_be_running => true);
    last_place constant bigint[] := r.bookmark[1]::bigint[];
begin
    return array(
        select row(x.key, null, null, x.place::text)::mend._item
        from mend._cooled_row x
        where x.run_id = run and x.place > last_place
        order by x.place
        limit batch_size);
end;
$$;

-- The eligibility of each source row, judged by its latest task. It is `new` if the row was never tried or has changed
-- since, `due` if its retry is due, and `cooled` if its task closed a cooldown ago and the row is still in the source.
-- Otherwise it is null, as for a dead or `wontfix` task. `ordinal` is the row's index in `items`, and `since` is when
-- the cooldown began. For a task that has been pruned, its row of mend._swept_row stands in.
create or replace function mend._eligibility(r mend._run, items mend._item[], cooldown interval, now timestamptz)
returns table (ordinal bigint, key text, version text, eligibility text, unfinished_task_id bigint, since timestamptz)
language sql stable as $$
    select
        u.ordinal, u.key, u.version,
        case
            when t.task_id is null then case
                when u.attempted_at is null then 'new' when u.attempted_at + cooldown <= now then 'cooled' end
            when t.state in ('running', 'recovering', 'compensating') then null
            -- A changed version makes the row new, unless the job's own write may have changed it; see versions.sql.
            when t.version is distinct from u.version and not (t.state = 'succeeded' and t.run_id = r.run_id)
                and (
                    select x.task_id from mend._version_check as x
                    where x.queue_id = r.queue_id and x.org = coalesce(r.org, '') and x.task_id = t.task_id
                ) is null then 'new'
            when t.state = 'waiting' and t.run_at <= now then 'due'
            when t.state not in ('waiting', 'dead', 'wontfix') and t.run_id <> r.run_id
                and greatest(t.closed_at, u.attempted_at) + cooldown <= now then 'cooled'
        end,
        case when t.state <> 'succeeded' then t.task_id end,
        greatest(t.closed_at, u.attempted_at)
    from unnest(items) with ordinality as u (key, version, attempted_at, sort_value, ordinal)
    left join lateral (
        (
            select s.task_id, s.state, k.version, s.run_id, s.run_at, s.closed_at
            from mend._task_key as k
            inner join mend._task as s on s.task_id = any (array[k.task_id])
            where k.queue_id = r.queue_id and k.org = coalesce(r.org, '') and k.key = mend._indexable(u.key)
                and s.run_id is not null
            order by k.place desc
            limit 1
        )
        union all
        select w.task_id, w.state, w.version, w.run_id, null as run_at, w.closed_at
        from mend._swept_row as w
        where w.queue_id = r.queue_id and w.org = coalesce(r.org, '') and w.key = mend._indexable(u.key)
        order by task_id desc
        limit 1
    ) as t on true;
$$;
