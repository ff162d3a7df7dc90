-- The public functions and views that create a sweep, and start, finish and report on its runs. A sweep is a queue
-- whose work is the rows of a table or view, its source. A run is one execution of the job, with a row of mend._run for
-- its budget, counts and position. A client calls `start_run`, then `next_items` (next_items.sql) until that returns
-- nothing and `run_wait` returns null, and then `finish_run`. `create_sweep` and `finish_run` read the source, so they
-- run with the caller's rights.

create or replace function mend.create_sweep(
    queue text,
    source regclass,
    key_column text default null,
    cooldown interval default null,
    max_attempts integer default null,
    attempted_at_column text default null,
    version_column text default null,
    order_column text default null,
    org_column text default null,
    run_as text default null,
    org text default null,
    site text default null,
    reset text[] default null,
    reason text default null
) returns void
language plpgsql as $$
declare
    resets constant text[] := array(select mend._fold(f) from unnest(reset) f);
    policy_resets constant text[] := array(
        select replace(f, 'cooldown', 'delay') from unnest(resets) f where f in ('cooldown', 'max_attempts'));
    s constant mend._source := mend._amend_source(mend._source_of(queue, org, site), source, jsonb_build_object(
        'key_column', key_column,
        'attempted_at_column', attempted_at_column,
        'version_column', version_column,
        'order_column', order_column,
        'org_column', org_column
    ), array_remove(array_remove(resets, 'cooldown'), 'max_attempts'));
begin
    perform mend._require(
        mend._is_time(source, a.attname) and pg_column_is_updatable(source, a.attnum, true),
        'attempted_at_column', a.attname::text, 'a timestamp column that can be updated')
    from pg_catalog.pg_attribute a
    where a.attrelid = source and a.attname = s.attempted_at_column;

    perform mend._save_source(queue, 'sweep', s, run_as, reason);
    perform mend._warn_of_open_views(source);
    begin
        -- Run the sweep's queries on no rows, so that a column that cannot be compared fails now and not in a run.
        perform mend._read_items(s, null, null, 0), mend._read_by_key(s, null, '{}', whole_row => false);
    exception when undefined_function or undefined_object then
        perform mend._require(
            false, 'columns', concat_ws(', ', s.key_column, s.order_column), 'of plain types that can be sorted');
    end;

    if num_nonnulls(cooldown, max_attempts) > 0 or policy_resets <> '{}' then
        perform mend.set_policy(
            queue, delay => mend._duration(cooldown, 'cooldown'), max_attempts => max_attempts,
            reset => policy_resets, reason => reason);
    end if;
end;
$$;

comment on function mend.create_sweep is
'Makes a queue of the rows of a view or table, all of which need work. A row that fails waits `cooldown` '
'(12 hours), up to `max_attempts` (5); these are the queue''s policy. A changed `version_column` makes a '
'row eligible afresh. `attempted_at_column` is honoured, and stamped at hand-out. Rows go out by '
'`order_column`, then by key (`id`). With `org_column`, each run names an org and gets only its rows. '
'Role: admin.';

create or replace function mend.start_run(
    queue text,
    environment text default null,
    budget numeric default null,
    item_cost numeric default null,
    time_limit interval default null,
    org text default null,
    site text default null
) returns bigint
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'worker', org, site);
    scope constant mend._scope := mend._scope_in(q, org, site);
    now constant timestamptz := mend.now();
    id bigint;
begin
    perform mend._require_kind(q, 'sweep');
    perform mend._require(
        s.org_column is null or scope.org is not null, 'org', org, 'given, since this sweep has an org_column')
    from mend._source s
    where s.queue_id = q.queue_id;

    perform mend._abandon_runs(array[mend._scope_key(scope.org, scope.site)], q.queue_id);
    insert into mend._run (queue_id, org, site, job, environment, started_at, active_at, ends_at, budget, item_cost)
    values (
        q.queue_id, scope.org, scope.site, queue, mend._name(environment, 'environment'), now, now,
        now + mend._duration(time_limit, 'time_limit'), mend._amount(budget, 'budget'),
        coalesce(mend._amount(item_cost, 'item_cost'), 0))
    returning run_id into id;
    perform mend._note_run_start(q.queue_id, scope);
    return id;
end;
$$;

comment on function mend.start_run is
'Starts a run of a sweep and returns its id. `item_cost` is reserved against `budget` for each item '
'handed out, and settled by `complete` or `fail`. Without it, a run under a cap gets one item at a time until it has '
'seen a cost. After `time_limit` it hands out no more. Role: worker.';

create or replace function mend.finish_run(run_id bigint, interrupted boolean default false) returns mend.run_stats
language plpgsql as $$
begin
    -- This comes first so that other runs do not wait for it, as they do once the sweep is locked.
    begin
        perform mend._forget_departed_rows(run_id);
    exception when others or query_canceled then
        -- A source that this caller cannot read, or not in time, must not keep the run from ending.
        if sqlstate = '57014' and not mend._has_timed_out() then
            raise;
        end if;
    end;
    perform mend._finish_run(run_id, interrupted);
    begin
        perform mend._reread_versions(run_id);
    exception when others then
        -- The next run reads the versions.
        null;
    end;
    return (select s from mend.run_stats s where s.run_id = finish_run.run_id);
end;
$$;

comment on function mend.finish_run is
'Ends a run and returns its statistics. Items still out are released, with no attempt spent. '
'`interrupted` says that the job itself broke off, so the run is no `success`. Calling it again changes '
'nothing. Role: worker.';

create or replace function mend.run_wait(run_id bigint) returns interval
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run_id, must_be_running => false);
    now constant timestamptz := mend.now();
    -- A gate that opens when other work ends cannot say when that will be, so ask again shortly.
    ask_at constant timestamptz := greatest(r.resumes_at, now + interval '50 ms');
    is_brief constant boolean := case r.stop_reason
        when 'limit' then true
        when 'budget' then r.resumes_at is not null
        when 'rate_limited' then r.refusals < 3
        -- Wait for a circuit that a Retry-After opened, or that is in its slow start, where next_hold is shorter than
        -- open_for. A full outage is left to a later run.
        when 'breaker' then (r.refusals < 3 and r.waits_until > now - interval '1 minute') or not exists (
            select from mend._circuit c
            join mend._breaker b on b.breaker_id = c.breaker_id
            where c.circuit_id = r.held_by and coalesce(c.next_hold, b.open_for) >= b.open_for)
    end;
begin
    -- Wait a little over a minute in all, since so many limits are by the minute. An interrupted search goes on.
    if (is_brief and ask_at <= r.held_since + interval '70 s' or r.has_seen_the_start is not null)
        and r.status = 'running' and ask_at < coalesce(r.ends_at, 'infinity')
    then
        return ask_at - now;
    end if;
    return null::interval;
end;
$$;

comment on function mend.run_wait is
'After `next_items` has returned nothing: how long to sleep before calling it again, or null if the run should '
'finish. A run waits about a minute at most for a limit, a slow start, a Retry-After or the cost of an item that is '
'out, and never past its time limit. Role: worker.';

create or replace function mend.should_stop_batch(run_id bigint) returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run_id, must_be_running => false);
begin
    return coalesce(r.stop_reason in ('auth', 'quota', 'rate_limited') or (mend._allowance(r)).is_overcommitted, false);
end;
$$;

comment on function mend.should_stop_batch is
'After each item of a batch: whether the run''s other items would pass a cap, or would fail for lack of credentials or '
'quota or at a rate limit. If so, `release` those not yet started, and go on with `next_items`. Role: worker.';

create or replace function mend.add_cost(run_id bigint, cost numeric, lease_lost boolean default false) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r mend._run := mend._apply_pending_charges(mend._run_for(run_id, must_be_running => true));
    -- What is spent before the first item, as on a login, says nothing of what an item costs.
    is_setup constant boolean := r.pass = 'new' and r.bookmark is null and r.succeeded + r.failed = 0
        and lease_lost is not true
        and not exists (select from mend._leased_items(r.queue_id) t where t.run_id = r.run_id);
    prepaid numeric;
begin
    perform mend._require(cost is not null, 'cost', cost, 'a number'), mend._amount(cost, 'cost');
    prepaid := case
        when lease_lost is not true then 0
        when r.item_cost > 0 then least(cost, r.item_cost)
        else least(cost, r.assumed_cost, mend._estimate(r))
    end;
    update mend._run s
    set cost = s.cost + add_cost.cost - prepaid, assumed_cost = greatest(s.assumed_cost - prepaid, 0),
        setup_cost = s.setup_cost + case when is_setup then add_cost.cost else 0 end,
        highest_cost = greatest(s.highest_cost, case when s.item_cost = 0 and not is_setup then add_cost.cost end),
        active_at = mend.now()
    where s.run_id = r.run_id
    returning * into r;
    perform mend._note_spending(r, cost - prepaid, mend.now()) where cost > prepaid;
end;
$$;

comment on function mend.add_cost is
'Charges a run and its sweep''s budgets for spending that no `complete`, `fail` or `defer` can report, as when '
'`begin_step` has made the item wait. `lease_lost` says that `cost` is that of an item that lost its lease or was '
'cancelled. The run has paid its estimate for that item, so only the excess is charged. Role: worker.';

create or replace function mend.add_count(run_id bigint, counter text, amount numeric default 1) returns numeric
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run_id, must_be_running => true);
    name constant text := mend._name(coalesce(counter, ''), 'counter');
    total constant numeric := coalesce((r.counters ->> name)::numeric, 0) + amount;
begin
    perform mend._require(coalesce(abs(amount) <= 1e18, false), 'amount', amount, 'a finite number');
    update mend._run s
    set counters = mend._document(s.counters || jsonb_build_object(name, total), 'counters'), active_at = mend.now()
    where s.run_id = r.run_id;
    return total;
end;
$$;

comment on function mend.add_count is
'Adds to any named counter of a run, and returns its total. Role: worker.';

create or replace function mend.log_run_stats(
    job text,
    started_at timestamptz,
    finished_at timestamptz,
    status text,
    environment text default null,
    counters jsonb default null,
    cost numeric default null,
    org text default null,
    site text default null
) returns bigint
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
declare
    scope constant mend._scope := mend._scope_for('worker', org, site);
    counts constant jsonb := jsonb_strip_nulls(coalesce(mend._document(counters, 'counters'), '{}'));
    id bigint;
begin
    perform
        mend._require(coalesce(isfinite(started_at), false), 'started_at', started_at, 'a finite time'),
        mend._require(
            coalesce(isfinite(finished_at) and finished_at >= started_at, false),
            'finished_at', finished_at, 'no earlier than started_at'),
        mend._require(jsonb_typeof(counts) = 'object', 'counters', counts::text, 'an object of numbers');
    perform mend._require(
        case when jsonb_typeof(c.value) = 'number' then abs(c.value::numeric) <= 1e18 else false end,
        'counter ' || left(c.key, 200), c.value::text, 'a number')
    from jsonb_each(counts) c;

    insert into mend._run (
        queue_id, org, site, job, environment, status, started_at, active_at, finished_at,
        succeeded, failed, skipped_budget, cost, counters)
    values (
        -- A job named after a queue is kept as long as that queue's runs are.
        (
            select q.queue_id from mend._queue q
            where q.name = job and mend._covers(array[mend._scope_key(q.org, q.site)], scope.org, scope.site)
        ),
        scope.org, scope.site, mend._name(coalesce(job, ''), 'job'), mend._name(environment, 'environment'),
        mend._word(coalesce(status, ''), 'status', '{success,partial_success,failed,abandoned}'),
        started_at, finished_at, finished_at,
        coalesce((counts -> 'succeeded')::bigint, 0), coalesce((counts -> 'failed')::bigint, 0),
        coalesce((counts -> 'skipped_budget')::bigint, 0), coalesce(mend._amount(cost, 'cost'), 0), counts)
    returning run_id into id;
    return id;
end;
$$;

comment on function mend.log_run_stats is
'Records a whole run of a job that counts for itself, and returns its id. `counters` is any object of '
'numbers; `succeeded`, `failed` and `skipped_budget` among them fill those columns of `run_stats`. Role: '
'worker.';

create or replace view mend.run_stats with (security_invoker = true) as
select
    r.run_id,
    r.job,
    r.org,
    r.site,
    r.environment,
    r.status,
    r.started_at,
    r.finished_at,
    r.succeeded,
    r.failed + pending.failed as failed,
    r.skipped_budget,
    r.cost + pending.amount as cost,
    r.counters,
    r.stop_reason
from mend._run as r
cross join lateral (
    select coalesce(sum(p.failed), 0)::bigint as failed, coalesce(sum(p.amount), 0) as amount
    from mend._pending_charge as p
    where p.queue_id = r.queue_id and p.run_id = r.run_id
) as pending;

comment on view mend.run_stats is 'Every run, of a sweep or logged by `log_run_stats`.';
comment on column mend.run_stats.run_id is 'The run.';
comment on column mend.run_stats.job is 'The sweep''s queue, or the name logged.';
comment on column mend.run_stats.org is 'The organization, if any.';
comment on column mend.run_stats.site is 'The site, if any.';
comment on column mend.run_stats.environment is 'The environment given.';
comment on column mend.run_stats.status is
'`running`, `success`, `partial_success` (some failed), `failed` (all did) or `abandoned` (never '
'finished). A run that has overspent, or that `auth`, `quota` or their hold has stopped, is never a `success`.';
comment on column mend.run_stats.started_at is 'When it started.';
comment on column mend.run_stats.finished_at is 'When it finished or, if abandoned, was last active.';
comment on column mend.run_stats.succeeded is 'Items completed.';
comment on column mend.run_stats.failed is 'Items that failed.';
comment on column mend.run_stats.skipped_budget is 'Eligible rows left over when the budget ran out.';
comment on column mend.run_stats.cost is 'What it spent.';
comment on column mend.run_stats.counters is 'Its named counters.';
comment on column mend.run_stats.stop_reason is
'What cut it short, if anything: '
'`budget`, `time_limit`, `auth`, `quota`, `held`, `paused`, `breaker`, `limit`, `rate_limited` or `interrupted`.';

create or replace view mend.daily_run_stats with (security_invoker = true) as
select
    (r.started_at at time zone 'UTC')::date as day,
    r.job,
    r.org,
    r.environment,
    count(*) as runs,
    count(*) filter (where r.status in ('failed', 'abandoned')) as failed_runs,
    sum(r.succeeded)::bigint as succeeded,
    sum(r.failed)::bigint as failed,
    round(sum(r.failed) / nullif(sum(r.succeeded + r.failed), 0), 4) as failure_rate,
    sum(r.cost) as cost
from mend.run_stats as r
group by day, r.job, r.org, r.environment;

comment on view mend.daily_run_stats is 'Runs rolled up by day.';
comment on column mend.daily_run_stats.day is 'The day on which they started, in UTC.';
comment on column mend.daily_run_stats.job is 'The sweep''s queue, or the name logged.';
comment on column mend.daily_run_stats.org is 'The organization, if any.';
comment on column mend.daily_run_stats.environment is 'The environment given.';
comment on column mend.daily_run_stats.runs is 'How many runs.';
comment on column mend.daily_run_stats.failed_runs is 'How many of them failed or were abandoned.';
comment on column mend.daily_run_stats.succeeded is 'Items completed.';
comment on column mend.daily_run_stats.failed is 'Items that failed.';
comment on column mend.daily_run_stats.failure_rate is 'The share of items that failed.';
comment on column mend.daily_run_stats.cost is 'What they spent.';

-- The half of finish_run that needs the owner's rights. It releases the run's items and sets its final status.
create or replace function mend._finish_run(run bigint, interrupted boolean) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run, must_be_running => false);
    q mend._queue;
    still_out bigint[];
begin
    if r.status not in ('running', 'abandoned') or r.queue_id is null then
        return;
    end if;
    q := mend._queue_by_id(r.queue_id);

    perform from mend._source s where s.queue_id = q.queue_id for no key update;
    still_out := array(
        select t.task_id from mend._task t
        where t.task_id = any (array(select l.task_id from mend._leased_items(q.queue_id) l))
            and t.run_id = run and t.token is not null
        order by t.task_id desc
        for update);

    -- A lapsed lease counts as a crash. The other items are taken not to have started, and spend no attempt.
    perform mend._expire(q, still_out);
    perform mend._revoke_leases(still_out, only_in_step => true);
    perform mend._defer(
        q, array(select t.task_id from mend._task t where t.task_id = any (still_out) and t.state = 'running'),
        mend.now());

    perform mend._apply_pending_charges(r);
    delete from mend._cooled_row x where x.run_id = run;
    update mend._run s
    set finished_at = mend.now(), bookmark = null,
        stop_reason = case when interrupted then 'interrupted'
            else coalesce(s.stop_reason, case when s.has_overspent then 'budget' end) end,
        status = case
            when s.failed = 0 and interrupted is not true and not s.has_overspent
                and coalesce(s.stop_reason, '') not in ('auth', 'quota', 'held') then 'success'
            when s.succeeded = 0 then 'failed'
            else 'partial_success'
        end
    where s.run_id = run and s.status in ('running', 'abandoned');
    perform mend._note_run_end(run);
end;
$$;

-- Marks as abandoned the runs that will never finish, and returns how many. Such a run has no live lease, and has been
-- inactive for an hour (or one lease, if that is longer), or for one lease past its time limit. Its counts stay.
create or replace function mend._abandon_runs(scopes text[], only_queue bigint) returns integer
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    abandoned bigint[];
begin
    with ended as (
        update mend._run r
        set status = 'abandoned', finished_at = r.active_at
        where r.run_id = any (array(
            select s.run_id
            from mend._queue q
            join mend._run s on s.queue_id = q.queue_id and s.finished_at is null
            where q.queue_id between coalesce(only_queue, 0) and coalesce(only_queue, 9223372036854775807)
                and mend._covers(scopes, s.org, s.site)
                and (
                    s.active_at + greatest(q.lease, '1 hour') <= now
                    or (s.ends_at is not null and greatest(s.ends_at, s.active_at) + q.lease <= now)
                )
                and not exists (
                    select from mend._leased_items(q.queue_id) t where t.run_id = s.run_id and t.run_at > now
                )
            for no key update of s skip locked
        ))
        returning r.run_id
    )
    select array(select e.run_id from ended e) into abandoned;

    delete from mend._cooled_row x where x.run_id = any (abandoned);
    perform mend._apply_pending_charges(r), mend._note_run_end(r.run_id) from mend._run r
    where r.run_id = any (abandoned)
    order by r.run_id;
    return cardinality(abandoned);
end;
$$;
