-- The shared code that writes a queue's settings, and the view that lists them. Each kind of setting has a table of its
-- own, whose rows are found by queue and scope key. A public set_* or unset_* function checks its arguments and calls
-- mend._set or mend._unset, which lock the queue, write the row and add an audit entry. They also call
-- mend._refresh_queue, which caches a summary of the settings on the queue's row, so that claims and failures skip the
-- tables in which the queue has nothing.

create or replace view mend.settings with (security_invoker = true) as
with setting (queue_id, kind, fields) as (
    select s.queue_id, 'policy', to_jsonb(s) from mend._policy as s
    union all
    select s.queue_id, 'rule', to_jsonb(s) from mend._rule as s
    union all
    select s.queue_id, 'escalation', to_jsonb(s) from mend._escalation as s
    union all
    select s.queue_id, 'auto_redrive', to_jsonb(s) from mend._auto_redrive as s
    union all
    select s.queue_id, 'retry_budget', to_jsonb(s) from mend._retry_budget as s
    union all
    select s.queue_id, 'budget', to_jsonb(s) from mend._budget as s
    union all
    select s.queue_id, 'retention', to_jsonb(s) from mend._retention as s
    union all
    select s.queue_id, 'source', to_jsonb(s) || coalesce(to_jsonb(w) - 'given', '{}')
    from mend._source as s left join mend._watch as w on s.queue_id = w.queue_id
    union all
    select s.queue_id, 'step', to_jsonb(s) from mend._step as s
    union all
    select s.queue_id, 'pause', to_jsonb(s) from mend._pause as s where s.paused_at is not null
    union all
    select s.queue_id, 'breaker', to_jsonb(b) || to_jsonb(s)
    from mend._breaker_binding as s inner join mend._breaker as b on s.breaker_id = b.breaker_id
    union all
    select s.queue_id, 'limit', to_jsonb(l) || to_jsonb(s)
    from mend._limit_binding as s inner join mend._limit as l on s.limit_id = l.limit_id
    union all
    select s.queue_id, 'compensation', to_jsonb(s) || jsonb_build_object('undo_queue', q.name)
    from mend._compensation as s left join mend._queue as q on s.undo_queue_id = q.queue_id
    union all
    select s.queue_id, 'recovery', to_jsonb(s) || jsonb_build_object('recovery_queue', q.name)
    from mend._recovery as s left join mend._queue as q on s.recovery_queue_id = q.queue_id
)

select
    q.name as queue,
    s.fields ->> 'org' as org,
    s.fields ->> 'site' as site,
    s.kind,
    jsonb_strip_nulls(s.fields)
    - '{queue_id,org,site,scope,counter_id,breaker_id,undo_queue_id,recovery_queue_id,last_oid}'::text[]
    - '{generation,limit_id}'::text[] as fields
from setting as s
inner join mend._queue as q on s.queue_id = q.queue_id;

comment on view mend.settings is 'Everything that has been set on each queue, as it was given.';
comment on column mend.settings.queue is 'The name of the queue.';
comment on column mend.settings.org is 'The organization, if any.';
comment on column mend.settings.site is 'The site, if any.';
comment on column mend.settings.kind is
'`policy`, `rule`, `escalation`, `breaker`, `limit`, `retry_budget`, `budget`, `retention`, `compensation`, '
'`recovery`, `auto_redrive`, `step`, `source` or `pause`.';
comment on column mend.settings.fields is 'The fields set.';

-- Writes one row of the table `settings` for this queue and scope, and logs it as the public function `action`.
-- `identity` has any further columns that pick the row, such as a step. See mend._upsert for `changes` and `reset`.
create or replace function mend._set(
    action text,
    settings regclass,
    q mend._queue,
    scope mend._scope,
    identity jsonb,
    changes jsonb,
    reset text[],
    reason text
) returns void
language plpgsql as $$
begin
    perform from mend._queue where queue_id = q.queue_id for no key update;
    perform mend._upsert(
        settings, identity || jsonb_build_object('queue_id', q.queue_id, 'org', scope.org, 'site', scope.site),
        changes, reset);
    perform mend._refresh_queue(q, moves_gates => settings = 'mend._retry_budget'::regclass);
    perform mend._log(action, q.name, scope, reason, identity || changes || jsonb_build_object('reset', reset));
end;
$$;

-- Deletes the row that mend._set wrote, and returns whether there was one.
-- Not for gateways: it deletes from the table that it is given.
create or replace function mend._unset(
    action text, settings regclass, q mend._queue, scope mend._scope, identity jsonb, reason text
) returns boolean
language plpgsql as $$
declare
    whole constant jsonb :=
        identity || jsonb_build_object('queue_id', q.queue_id, 'org', scope.org, 'site', scope.site);
    removed bigint;
begin
    perform from mend._queue where queue_id = q.queue_id for no key update;
    execute format('delete from %s s where %s', settings, mend._match_setting(whole)) using whole;
    get diagnostics removed = row_count;

    if removed > 0 then
        perform mend._refresh_queue(
            q, moves_gates => settings = any (
                '{mend._breaker_binding,mend._limit_binding,mend._retry_budget}'::regclass[]));
        perform mend._log(action, q.name, scope, reason, identity);
    end if;
    return removed > 0;
end;
$$;

-- Inserts or updates the row of `settings` that `identity` picks. In `changes`, a null leaves its column as it is, and
-- the columns named in `reset` go back to their defaults. The caller must have locked the queue's row.
-- Not for gateways: it writes to the table that it is given.
create or replace function mend._upsert(settings regclass, identity jsonb, changes jsonb, reset text[])
returns void
language plpgsql as $$
declare
    named constant jsonb := jsonb_strip_nulls(changes);
    resets constant text[] := array(select distinct mend._fold(f) from unnest(reset) f);
    is_the_row constant text := mend._match_setting(identity);
    field text;
    is_there boolean;
    columns text;
begin
    foreach field in array resets loop
        perform mend._require(
            coalesce(changes ? field and not named ? field, false), 'reset', field,
            'among the fields not given in this call: '
                || (select string_agg(k, ', ') from jsonb_object_keys(changes) k where not named ? k));
    end loop;

    -- The condition holds only column names that mend._match_setting itself supplies, so nothing can be injected.
    perform 'pragma:disable:security_warnings';
    execute format('select exists (select from %s s where %s)', settings, is_the_row) into is_there using identity;
    if not is_there then
        if identity ? 'org' then
            identity := identity
                || jsonb_build_object('scope', mend._scope_key(identity ->> 'org', identity ->> 'site'));
        end if;
        select string_agg(quote_ident(k), ', ') into columns from jsonb_object_keys(identity || named) k;
        execute format(
            'insert into %1$s (%2$s) select %2$s from jsonb_populate_record(null::%1$s, $1)', settings, columns)
        using identity || named;
        return;
    end if;

    select string_agg(format(case when named ? k then '%1$I = n.%1$I' else '%I = default' end, k), ', ')
    into columns
    from jsonb_object_keys(changes) k
    where named ? k or k = any (resets);
    if columns is not null then
        -- Skip the update if this transaction has already written the row and nothing would change, as
        -- mend._refresh_queue does.
        execute format(
            'update %1$s s set %2$s from jsonb_populate_record(null::%1$s, $2) n where %3$s and '
            '($3 or s.xmin <> pg_current_xact_id()::xid or s::text <> jsonb_populate_record(s, $2)::text)',
            settings, columns, is_the_row)
        using identity, named, resets <> '{}';
    end if;
end;
$$;

-- A SQL condition that picks the row `s` of a settings table, given its identity as $1. The containment test alone
-- would find the row, but the indexed columns are named too, or each call would read the settings of every queue and
-- org.
create or replace function mend._match_setting(identity jsonb) returns text
language sql stable as $$
    select concat(
        (
            select string_agg(format('s.%1$I = ($1 ->> %1$L)::bigint and ', k.name), '')
            from unnest('{queue_id,breaker_id,limit_id}'::text[]) as k (name)
            where identity ? k.name
        ),
        case when identity ? 'org' then $sql$s.scope = mend._scope_key($1 ->> 'org', $1 ->> 'site') and $sql$ end,
        'to_jsonb(s) @> $1'
    );
$$;

-- Recomputes what a queue's row caches of its settings, and wakes the queue's workers. Call it after any change of a
-- setting. `moves_gates` says that the change may have opened a gate, so that the next claim checks the queue's wait
-- lists again.
create or replace function mend._refresh_queue(q mend._queue, moves_gates boolean default true) returns void
language plpgsql as $$
begin
    q := mend._queue_by_id(q.queue_id);
    -- With the cached policy cleared, mend._policy_for reads the settings.
    q.policy := null;
    q.policy := mend._policy_for(q, null, null, q.org, q.site);
    q.has_narrow_policies := exists (
        select from mend._policy s
        where s.queue_id = q.queue_id
            and (s.step, s.class, s.org, s.site) is distinct from (null, null, q.org, q.site));
    q.has_rules := exists (select from mend._rule s where s.queue_id = q.queue_id);
    q.has_pauses := exists (select from mend._pause s where s.queue_id = q.queue_id);
    q.is_paused := exists (select from mend._pause s where s.queue_id = q.queue_id and s.paused_at is not null);
    q.has_limits := exists (select from mend._limit_binding s where s.queue_id = q.queue_id);
    q.has_narrow_bindings := exists (
        select from mend._breaker_binding s
        where s.queue_id = q.queue_id
            and (s.step, s.org, s.site, (select b.per from mend._breaker b where b.breaker_id = s.breaker_id))
                is distinct from (null, q.org, q.site, null)
        union all
        select from mend._retry_budget s
        where s.queue_id = q.queue_id and (s.org, s.site) is distinct from (q.org, q.site));
    -- The waits before jitter, which let mend._decide schedule an ordinary retry without resolving the policy.
    q.waits := case when (q.policy).spends_attempt and not (q.has_narrow_policies or q.has_pauses) then
        array(select mend._wait(q.policy, n) from generate_series(1, least((q.policy).max_attempts - 1, 20)) n)
    end;
    -- If the queue has several breakers or retry budgets, has_narrow_bindings is true, and these two columns only show
    -- that there is at least one.
    q.breaker_id := (
        select s.breaker_id from mend._breaker_binding s where s.queue_id = q.queue_id order by s.scope limit 1);
    q.budget_id := (
        select s.counter_id from mend._retry_budget s where s.queue_id = q.queue_id order by s.scope limit 1);

    -- The row is written even if it is unchanged, so that a transaction with an older snapshot gets a serialization
    -- failure and cannot refresh it from outdated settings. One write in a transaction is enough, and each further row
    -- version would slow that transaction's later reads.
    update mend._queue x
    set policy = q.policy, has_narrow_policies = q.has_narrow_policies, has_rules = q.has_rules,
        has_pauses = q.has_pauses, is_paused = q.is_paused, has_limits = q.has_limits,
        has_narrow_bindings = q.has_narrow_bindings, breaker_id = q.breaker_id, budget_id = q.budget_id, waits = q.waits
    where x.queue_id = q.queue_id and (x::text <> q::text or x.xmin <> pg_current_xact_id()::xid);

    update mend._queue x
    set has_gates = not x.has_gates
    where x.queue_id = q.queue_id and x.has_gates
        <> (x.is_gated or x.has_limits or exists (select from mend._wait_list s where s.queue_id = q.queue_id));

    -- The wait lists of pauses are left alone. Only mend.resume can release their tasks, and there can be such a list
    -- for each org.
    update mend._wait_list s set check_at = '-infinity'
    where moves_gates and s.queue_id = q.queue_id and s.check_at > '-infinity' and (s.gate).kind <> 'pause';

    perform mend._wake(q);
end;
$$;

-- Makes the next claim check the wait lists of a gate that has changed, in every queue behind that gate.
create or replace function mend._wake_wait_lists(gate_id bigint, gate_part text, gate_kind text) returns void
language plpgsql as $$
begin
    update mend._wait_list l set check_at = '-infinity'
    where (l.gate).id = gate_id and (l.gate).part = gate_part and (l.gate).kind = gate_kind;
end;
$$;

-- Notifies a queue's listening workers that a task may be due. PostgreSQL folds the repeats within a transaction into
-- one notification.
create or replace function mend._wake(q mend._queue) returns void
language plpgsql as $$
begin
    if q.notify and q.channel is not null then
        perform pg_notify(q.channel, '');
    end if;
end;
$$;
