-- What the lower layers know of the three kinds of queue. A queue's kind says where its work comes from, which is
-- mend.enqueue for `tasks`, a watched or attached table for `table`, and the rows of a source for `sweep`. Each kind
-- has its own folder in layer 6. Shared code asks mend._kind about the few traits in which they differ, so that it need
-- not know each kind by name.

-- The traits of a queue's kind.
--
--   leases     Work goes out to workers on a lease. Otherwise a poll requeues it in the application's table.
--   has_runs   Work goes out only during a run, which is charged for it.
--   policy     The default retry policy, as (max_attempts, backoff, delay, factor, max_delay, jitter, max_age,
--              spends_attempt). Its intervals are hours and minutes.
--   the rest   Phrases for error messages and explanations.
create or replace function mend._kind(q mend._queue) returns mend._queue_kind
language sql immutable as $$
    select case q.kind
        when 'table' then row(
            false, false, row(3, 'exponential', '00:02', 2, '01:00', 0.1, '72:00', true),
            'attached to a table', 'that table, and mend.poll requeues failed rows', 'A poll requeues its row'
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

-- Refuses a queue of any other kind, with a hint that says where its work comes from.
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

-- Checks the `step` of a breaker or limit. A job table has no steps, so it accepts one only if it is watched with
-- `kind_from`, whose kinds of job take their place.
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

-- Whether a queue's `run_as` login has called `poll` or `work`, whichever serves the queue, in the last five minutes.
create or replace function mend._has_live_poller(q mend._queue) returns boolean
language sql as $$
    select exists (
        select from mend._poller as p
        where p.login = q.run_as and p.job = mend._served_by(q) and p.seen_at > mend.now() - interval '5 minutes'
    );
$$;

-- Which function serves a queue. That is `poll` for a job table, `work` for SQL handlers, and otherwise null.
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
