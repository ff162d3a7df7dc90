-- Releases the tasks of redrives. A redrive is a row of `_redrive`, with a row of `_redriven` for each of its tasks. A
-- task stays dead until the redrive releases it, so a redrive that is cancelled or halted leaves the rest as they were.
-- `_start_redrives` makes the first release, and `poll` releases more through `_advance_redrives` as the canaries
-- succeed and the rate allows. A redrive whose `within` is set is an automatic one (see auto_redrive.sql), and one that
-- also has a `fingerprint` is that of an outage, which sets its own rate. For the planner idioms, see "Planner idioms"
-- in docs/CONTRIBUTING.md.

-- Starts one redrive for each queue among these locked tasks, makes its first release, and returns the redrives' ids.
-- `only_within` is given for an automatic redrive.
create or replace function mend._start_redrives(
    ids bigint[], canaries integer, rate integer, only_within interval default null
) returns bigint[]
language plpgsql as $$
declare
    batch record;
    r mend._redrive;
    started bigint[] := array[]::bigint[];
begin
    for batch in
        select
            t.queue_id, array_agg(t.task_id) as task_ids,
            case when count(distinct coalesce(t.org, '')) = 1 then min(t.org) end as org,
            case when count(distinct mend._scope_key(t.org, t.site)) = 1 then min(t.site) end as site
        from mend._task t
        where t.task_id = any (ids)
        group by t.queue_id
    loop
        insert into mend._redrive (queue_id, org, site, canary, per_minute, started_at, started_by, within)
        values (batch.queue_id, batch.org, batch.site, canaries, rate, mend.now(), mend._actor(), only_within)
        returning * into r;

        insert into mend._redriven (redrive_id, task_id, queue_id, org, site)
        select r.redrive_id, t.task_id, t.queue_id, t.org, t.site
        from mend._task t
        where t.task_id = any (batch.task_ids)
        on conflict do nothing;

        perform mend._advance_redrive(r, null);
        started := started || r.redrive_id;
    end loop;
    return started;
end;
$$;

-- The poller's maintenance job: advances each redrive that is under way, and returns how many tasks were released.
-- It takes a fifth of a statement_timeout at most, and then goes in random order, so that all get their turn.
create or replace function mend._advance_redrives(scopes text[], max_rows integer, only_queue bigint) returns integer
language plpgsql as $$
declare
    ends_at constant timestamptz := mend._stop_at(mend._statement_timeout() / 5);
    r mend._redrive;
    total integer := 0;
begin
    for r in
        select * from mend._redrive s
        where s.state = 'releasing' and coalesce(s.queue_id = only_queue, true) and mend._covers(scopes, s.org, s.site)
        order by case when isfinite(ends_at) then random() end, s.redrive_id
        for update skip locked
    loop
        total := total + mend._advance_redrive(r, max_rows - total);
        exit when clock_timestamp() >= ends_at;
    end loop;
    return total;
end;
$$;

-- Releases as many of a locked redrive's tasks as its canary and its rate now allow. Returns how many.
create or replace function mend._advance_redrive(r mend._redrive, max_rows integer) returns integer
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    q constant mend._queue := mend._queue_by_id(r.queue_id);
    canaries record;
    allowed bigint := max_rows::bigint;
    ids bigint[];
begin
    if r.canary is not null and not r.has_passed then
        canaries := mend._answers(r, '-infinity');
        if canaries.succeeded >= r.canary then
            r.has_passed := true;
            update mend._redrive s set has_passed = true where s.redrive_id = r.redrive_id;
        elsif canaries.failed > 0 then
            perform mend._end_redrive(r, 'halted');
            return 0;
        else
            allowed := least(allowed, r.canary - canaries.succeeded - canaries.awaited);
        end if;
    end if;
    -- What is released during a pause would pile up, and all start at once when it ends.
    if coalesce(r.canary, r.per_minute) is not null and mend._is_paused(q, r.org, r.site) then
        return 0;
    elsif r.fingerprint is not null then
        return mend._advance_outage_redrive(q, r, allowed);
    end if;

    if r.per_minute is not null then
        -- Minutes count from the start, so a poll that comes a little early still gets a whole minute's share.
        allowed := least(allowed, r.per_minute - mend._released_since(r, date_bin('1 minute', now, r.started_at)));
    end if;
    ids := mend._next_to_release(q, r, allowed, rotates => not r.has_passed and r.within is not null);
    perform mend._release(q, r, ids);
    if not exists (select from mend._redriven d where d.redrive_id = r.redrive_id and d.released_at is null) then
        perform mend._end_redrive(r, 'released');
    end if;
    return cardinality(ids);
end;
$$;

-- The rest of mend._advance_redrive for the redrive of an outage. That takes on its tasks only as it releases them, so
-- a canary costs little however many are dead, those that die later follow too, and a person can redrive any of them.
create or replace function mend._advance_outage_redrive(q mend._queue, r mend._redrive, allowed bigint) returns integer
language plpgsql as $$
declare
    ids bigint[];
begin
    if exists (select from mend._incidents_of_cause(r.queue_id, r.fingerprint, r.step, r.org))
        and not exists (select from mend._unattended_incidents(r.queue_id, r.fingerprint, r.step, r.org))
    then
        perform mend._end_redrive(r, 'cancelled');
        return 0;
    elsif r.has_passed then
        r := mend._next_wave(r);
        allowed := least(allowed, r.per_minute - mend._released_since(r, r.wave_at));
    end if;
    if r.state = 'releasing' then
        if allowed <= 0 then
            return 0;
        end if;
        ids := mend._next_victims(q, r, allowed);
        if ids = '{}' then
            r.state := 'released';
        end if;
    end if;

    if r.state <> 'releasing' then
        -- Fewer than five would no longer look like an outage, and would stay dead. So few can do no harm, so they go.
        r.failing_orgs := null;
        ids := mend._next_victims(q, r, case when r.has_passed then 5 else 0 end);
        if cardinality(ids) = 5 then
            ids := array[]::bigint[];
            r.state := 'halted';
        end if;
    end if;

    insert into mend._redriven (redrive_id, task_id, queue_id, org, site)
    select r.redrive_id, t.task_id, t.queue_id, t.org, t.site from mend._task t where t.task_id = any (ids);
    perform mend._log_tasks('auto_redrive', ids, null, jsonb_build_object('redrive_id', r.redrive_id));
    perform mend._release(q, r, ids);
    perform mend._end_redrive(r, r.state) where r.state <> 'releasing';
    return cardinality(ids);
end;
$$;

-- Sets the pace of an outage's redrive whose canary has succeeded, and returns the redrive, with the state 'halted' if
-- it must stop. The tasks go in waves, a minute or more apart. Each waits for the answers to the last and is twice its
-- size, up to `safe_per_minute` once that is known, and from there grows by a tenth.
create or replace function mend._next_wave(r mend._redrive) returns mend._redrive
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    wave record;
begin
    -- A poll that comes a little early still counts as the next minute's.
    if r.per_minute is not null and now < r.wave_at + '55 seconds' then
        return r;
    end if;

    wave := mend._answers(r, r.wave_at);
    if wave.failed > greatest(wave.released / 10, 1) then
        -- The failures are back. The next redrive of this cause starts from this pace, to spare a weak provider.
        r.state := 'halted';
        r.safe_per_minute := greatest(wave.succeeded * 3 / 4, wave.released / 4, 2)::integer;
    elsif r.per_minute is not null and wave.awaited > wave.released / 10 then
        -- Workers cannot keep up, so a larger wave would only stand in the way of healthy tasks.
        if wave.unstarted > wave.released / 10 and wave.unstarted < wave.released then
            r.safe_per_minute :=
                ceil((wave.released - wave.unstarted) * 60 / extract(epoch from now - r.wave_at))::integer;
        end if;
        r.per_minute := wave.released::integer;
    else
        if wave.released >= r.safe_per_minute then
            r.safe_per_minute := ceil(r.safe_per_minute * 1.1)::integer;
        end if;
        r.per_minute := greatest(least(wave.succeeded * 2, r.safe_per_minute), 2)::integer;
        r.failing_orgs := r.failing_orgs || wave.failing_orgs;
        r.wave_at := now;
    end if;

    update mend._redrive s
    set per_minute = r.per_minute, safe_per_minute = r.safe_per_minute, failing_orgs = r.failing_orgs,
        wave_at = r.wave_at, next_wait = '5 minutes'
    where s.redrive_id = r.redrive_id;
    return r;
end;
$$;

-- What has become of the tasks that a redrive has released since a time. One has `succeeded` if it has made progress
-- and not failed. One with no answer is `awaited` for half an hour, and then may be replaced. That time doubles with
-- each round of canaries, or a queue with no worker would have all its tasks released one by one. `failing_orgs` are
-- those with a failure and no success.
create or replace function mend._answers(
    r mend._redrive, since timestamptz,
    out released bigint, out succeeded bigint, out failed bigint, out awaited bigint, out unstarted bigint,
    out failing_orgs text[]
)
language plpgsql as $$
declare
    rounds constant bigint := case when r.has_passed then 0 else (mend._released_since(r, since) - 1) / r.canary end;
    silent_before constant timestamptz := mend.now() - interval '30 minutes' * 2 ^ least(rounds, 10);
begin
    with answer as materialized (
        select d.org, case
            when t.failures > d.failures and not (r.has_passed and t.state = 'succeeded') or t.state = 'dead'
                then 'failed'
            when t.state = 'succeeded' then 'succeeded'
            when t.closed_at is not null then 'withdrawn'
            -- The count tells a new step from one that was saved at the very time of the release.
            when t.checkpoints > d.checkpoints and mend._progressed_at(t) >= d.released_at then 'succeeded'
            when d.released_at <= silent_before then 'silent'
            when t.state = 'waiting' then 'unstarted'
            else 'running'
        end as kind
        from mend._redriven d
        join mend._task t on t.task_id = any (array[d.task_id])
        where d.redrive_id = r.redrive_id and d.released_at >= since
    )
    select
        count(*), count(*) filter (where a.kind = 'succeeded'), count(*) filter (where a.kind = 'failed'),
        count(*) filter (where a.kind in ('unstarted', 'running')), count(*) filter (where a.kind = 'unstarted'),
        array(
            select o.org from answer o where o.org is not null
            group by o.org having bool_or(o.kind = 'failed') and not bool_or(o.kind = 'succeeded'))
    into released, succeeded, failed, awaited, unstarted, failing_orgs
    from answer a;
end;
$$;

create or replace function mend._released_since(r mend._redrive, since timestamptz) returns bigint
language plpgsql stable as $$
begin
    return (select count(*) from mend._redriven d where d.redrive_id = r.redrive_id and d.released_at >= since);
end;
$$;

-- Makes due some locked tasks that a redrive has yet to release.
create or replace function mend._release(q mend._queue, r mend._redrive, ids bigint[]) returns void
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    are_automatic_canaries constant boolean := r.within is not null and not r.has_passed;
begin
    if ids = '{}' then
        return;
    end if;
    update mend._redriven d
    set released_at = now,
        (failures, checkpoints) = (select t.failures, t.checkpoints from mend._task t where t.task_id = d.task_id)
    -- A join could be planned to search the ids once for each row, if the table was small at its last analysis.
    where d.ctid = any (array(
        select (
            select s.ctid from mend._redriven s
            where s.redrive_id = r.redrive_id and s.task_id = u.id and s.released_at is null)
        from unnest(ids) u (id)));
    update mend._incident i
    set is_on_trial = are_automatic_canaries,
        auto_redriven_at = case when r.fingerprint is null then i.auto_redriven_at else now end
    where (i.is_on_trial <> are_automatic_canaries or r.fingerprint is not null) and i.incident_id = any (array(
        select distinct t.incident_id from mend._task t where t.task_id = any (ids)));
    perform mend._start_afresh(q, ids, is_manual_redrive => r.within is null);
    perform mend._lift_holds(q.queue_id, r.org, r.site) where r.within is null;

    -- The canary of an outage is tried once, so it is left only its last attempt. A saved step gives it all of them.
    update mend._task t set attempt = ((mend._kind(q)).policy).max_attempts - 1
    where are_automatic_canaries and r.fingerprint is not null and t.task_id = any (ids);
end;
$$;

-- Locks and returns up to `max_rows` victims of an outage that its redrive has not tried. Orgs take turns, and share a
-- wave evenly.
create or replace function mend._next_victims(q mend._queue, r mend._redrive, max_rows bigint) returns bigint[]
language plpgsql as $$
declare
    incidents constant bigint[] := array(
        select i.incident_id from mend._unattended_incidents(r.queue_id, r.fingerprint, r.step, r.org) i
        where (i.org = any (r.failing_orgs)) is not true
        order by i.auto_redriven_at nulls first, i.incident_id);
    wanted constant bigint := coalesce(max_rows, r.per_minute);
    ids bigint[] := array[]::bigint[];
    share bigint;
begin
    -- The second pass hands out the shares that some orgs had too few tasks to use.
    foreach share in array array[(wanted - 1) / greatest(cardinality(incidents), 1) + 1, wanted] loop
        exit when cardinality(ids) >= wanted;
        ids := ids || array(
            select v.task_id from unnest(incidents) u (id)
            cross join lateral (
                select t.task_id from mend._exhausted_in(u.id) t
                where t.task_id <> all (ids) and not mend._is_paused(q, t.org, t.site) and mend._is_outage_victim(t)
                    and (select true from mend._redriven d where (d.redrive_id, d.task_id) = (r.redrive_id, t.task_id))
                        is null
                limit share
            ) v
            limit wanted - cardinality(ids));
    end loop;
    return array(
        select t.task_id from mend._task t where t.task_id = any (ids) and t.state = 'dead' for update skip locked);
end;
$$;

-- Locks and returns up to `max_rows` of the tasks that a redrive has yet to release. A task that no longer needs a
-- person, or that an automatic redrive may no longer revive, is dropped from the redrive when it is reached.
--
-- With `rotates`, tasks with the fewest failures come first. Otherwise an automatic redrive would pick the same canary
-- each time, and one task with a fault of its own would keep the rest dead.
create or replace function mend._next_to_release(q mend._queue, r mend._redrive, max_rows bigint, rotates boolean)
returns bigint[]
language plpgsql as $$
declare
    next record;
    ids bigint[] := array[]::bigint[];
    dropped tid[];
begin
    for next in
        select d.place, d.task_id, d.org, d.site, (
            select mend._needs_a_person(t.state, t.stop_reason)
                and (r.within is null or mend._is_revivable(t, r.within))
            from mend._task t where t.task_id = d.task_id) as is_wanted
        from (
            (select s.ctid as place, s.task_id, s.org, s.site from mend._redriven s
            where not rotates and s.redrive_id = r.redrive_id and s.released_at is null
            order by s.released_at, s.task_id)
            union all
            (select s.ctid, s.task_id, s.org, s.site from mend._redriven s
            where rotates and max_rows > 0 and s.redrive_id = r.redrive_id and s.released_at is null
            order by (select t.failures from mend._task t where t.task_id = s.task_id), s.task_id)
        ) d
    loop
        if next.is_wanted is not true then
            dropped := dropped || next.place;
            continue;
        end if;
        exit when cardinality(ids) >= max_rows;
        continue when coalesce(r.canary, r.per_minute) is not null and mend._is_paused(q, next.org, next.site);
        perform from mend._task t where t.task_id = next.task_id and mend._needs_a_person(t.state, t.stop_reason)
        for update skip locked;
        if found then
            ids := ids || next.task_id;
        end if;
    end loop;

    delete from mend._redriven d where d.ctid = any (dropped);
    return ids;
end;
$$;

-- Ends a redrive. The tasks that it has not released stay dead, and are free for another redrive. Returns how many.
create or replace function mend._end_redrive(r mend._redrive, final_state text) returns integer
language plpgsql as $$
declare
    left_dead integer;
    incidents bigint[];
begin
    if final_state <> 'released' then
        incidents := array(
            select distinct t.incident_id from mend._redriven d
            join mend._task t on t.task_id = any (array[d.task_id])
            where d.redrive_id = r.redrive_id);
        -- Whoever acknowledged the incident believed in a fix. `has_halted` makes the poller alert them that it failed.
        update mend._incident i set has_halted = true
        where i.acknowledged_at is not null and i.incident_id = any (incidents)
            and final_state = 'halted' and r.within is null;
        perform mend._set_incident_alarm(incidents);
    end if;

    delete from mend._redriven d where d.redrive_id = r.redrive_id and d.released_at is null;
    get diagnostics left_dead = row_count;

    update mend._redrive s set state = final_state, withheld = left_dead where s.redrive_id = r.redrive_id;
    return left_dead;
end;
$$;
