create or replace function mend._require_kind(q mend._queue, kind text) returns void
language plpgsql stable as $$
begin
    if q.kind <> kind then
        perform mend._wrong_state(
            format('queue %L is %s', q.name, (mend._kind(q)).described_as),
            format('Its work comes from %s.', (mend._kind(q)).work_comes_from));
    end if;
end;
$$;

-- A breaker or a limit can name a step only where work has steps or kinds.
create or replace function mend._require_step(q mend._queue, step text) returns void
language plpgsql stable as $$
begin
    step := mend._name(step, 'step');
    perform mend._require(
        step is null or (mend._kind(q)).leases
            or exists (select from mend._watch w where w.queue_id = q.queue_id and w.kind_from is not null),
        'step', step, 'left out, since this table has no kinds of job; see kind_from of mend.watch');
end;
$$;

-- Whether a queue's `run_as` login has called `poll` or `work`, whichever serves it, in five minutes.
create or replace function mend._has_live_poller(q mend._queue) returns boolean
language sql as $$
    select exists (
        select from mend._poller as p
        where p.login = q.run_as and p.job = mend._served_by(q) and p.seen_at > mend.now() - interval '5 minutes'
    );
$$;

-- Which call runs a queue's table or handlers: `poll`, `work` or neither.
create or replace function mend._served_by(q mend._queue) returns text
language plpgsql stable as $$
begin
    if not (mend._kind(q)).leases then
        return 'poll';
    elsif q.handler is not null or exists (select from mend._step s where s.queue_id = q.queue_id) then
        return 'work';
    end if;
    return null;
end;
$$;

-- All that the floors below the doors know of them. Whatever else differs is in the door's own folder.
--
--   leases     Work goes out on a lease. Otherwise a poll puts it back in the application's table.
--   has_runs   Work goes out only during a run, which is charged for it.
--   policy     The default policy.
--   the rest   Words for messages.
create or replace function mend._kind(q mend._queue) returns mend._queue_kind
language sql immutable as $$
    select case q.kind
        when 'table' then row(
            false, false, row(3, 'exponential', '00:02', 2, '01:00', 0.1, '72:00', true),
            'attached to a table', 'that table, and mend.poll puts failed rows back', 'A poll puts its row back'
        )::mend._queue_kind
        when 'sweep' then row(
            true, true, row(5, 'fixed', '12:00', 2, null, 0, null, true),
            'a sweep', 'mend.start_run and mend.next_items', 'A run picks its row'
        )::mend._queue_kind
        else row(
            true, false, row(3, 'exponential', '00:02', 2, '01:00', 0.1, '72:00', true),
            'neither attached to a table nor a sweep', 'mend.enqueue and mend.claim', 'A worker claims it'
        )::mend._queue_kind
    end;
$$;

-- Whether a pause of the queue covers all of this org and site.
create or replace function mend._is_paused(q mend._queue, for_org text, for_site text) returns boolean
language plpgsql stable as $$
begin
    return q.is_paused and exists (
        select from unnest(mend._enclosing(for_org, for_site)) e (scope)
        cross join lateral (select * from mend._pause s where s.queue_id = q.queue_id and s.scope = e.scope offset 0) p
        where p.paused_at is not null);
end;
$$;

-- The name that breakers and limits know a step by: a repeated step's own only if one of them names that.
create or replace function mend._gated_step(q mend._queue, name text) returns text
language plpgsql stable as $$
begin
    if name is not distinct from mend._step_base_name(name)
        or exists (select from mend._breaker_binding g where g.queue_id = q.queue_id and g.step = name)
        or exists (select from mend._limit_binding g where g.queue_id = q.queue_id and g.step = name)
    then
        return name;
    end if;
    return mend._step_base_name(name);
end;
$$;

-- Tells idle workers that a task is due. PostgreSQL folds repeats within a transaction into one.
create or replace function mend._wake(q mend._queue) returns void
language plpgsql as $$
begin
    if q.notify and q.channel is not null then
        perform pg_notify(q.channel, '');
    end if;
end;
$$;
