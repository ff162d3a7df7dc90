-- Advice on how long to retry each cause of failure. A cause that clears up only after the policy has given up should
-- be retried for longer, and one that never clears up should not be retried at all. The statement that is advised gives
-- the cause a class by a rule on its fingerprint, so that other errors keep their policy. `advise` enters at
-- `_advise_on_causes`.

-- Advice on how long to retry each of the 50 commonest causes, or `only_cause`. A cause with over 1,000 failures is
-- judged by an even sample of its tasks.
create or replace function mend._advise_on_causes(q mend._queue, scope mend._scope, since timestamptz, only_cause text)
returns setof mend._advice
language plpgsql stable as $$
declare
    cause record;
    histories mend._cause_history[];
    f mend._failure;
    e mend._report;
    p mend.policy;
    a mend._advice;
begin
    for cause in
        select c.fingerprint, c.one_in, array(
            select distinct id from unnest(c.task_ids) id where hashint8(id) % c.one_in = 0 order by id desc
        ) as task_ids
        from (
            select h.fingerprint, (count(*) + 999) / 1000 as one_in, array_agg(h.task_id) as task_ids
            from (
                select s.task_id, s.fingerprint from mend._failure s
                where s.queue_id = q.queue_id and s.fingerprint is not null and s.failed_at >= since
                    and mend._is_within(scope, s.org, s.site)
                union all
                select u.task_id, u.fingerprint
                from mend._unfingerprinted_failures(q.queue_id, array[mend._scope_key(scope.org, scope.site)], since) u
            ) h
            where only_cause is null or h.fingerprint = only_cause
            group by h.fingerprint
            having count(*) >= 10
            order by count(*) desc, h.fingerprint
            limit 50
        ) c
    loop
        f := mend._failure_of_cause(cause.task_ids[1], cause.fingerprint);
        -- An expired lease or deadline from before release 0.3 is known only by its words.
        continue when f.task_id is null or f.rule = 'given by pg_mend' or mend._is_lost_lease(f.message)
            or (f.message, f.class) = ('deadline exceeded', 'timeout');

        -- What would happen to that failure under today's rules and policies.
        e.message := f.message;
        e.error_type := f.error_type;
        e.code := f.code;
        e.http_status := f.http_status;
        e.class := case when f.rule = 'given by the caller' then f.class end;
        f.class := (mend._classify(q, e, scope.org, scope.site)).class;
        f.fingerprint := cause.fingerprint;
        p := mend._policy_for(q, f.step, f.class, scope.org, scope.site);
        continue when not p.spends_attempt;

        histories := mend._cause_histories(q, scope, cause.task_ids, cause.fingerprint);
        a := coalesce(
            mend._advise_waiting(q, scope, f, p, histories), mend._advise_stopping(q, scope, f, p, histories));
        continue when a.finding is null;

        a.fingerprints := array[cause.fingerprint];
        if cause.one_in > 1 then
            a.evidence := a.evidence || format(' These counts are from a sample of one task in %s.', cause.one_in);
        end if;
        if e.class is not null then
            a.statement := null;
            a.evidence := a.evidence || format(
                ' Your code reports it with the class %s, which no rule can override, so change the class there.',
                e.class);
        end if;
        return next a;
    end loop;
end;
$$;

-- How each of these tasks fared with a cause. Tasks of an org or site that has its own rule for the cause are left out,
-- since a rule set for the wider `scope` would not apply to them.
create or replace function mend._cause_histories(q mend._queue, scope mend._scope, ids bigint[], cause text)
returns mend._cause_history[]
language plpgsql stable set enable_seqscan = off as $$
begin
    return array(
        with met as (
            select f.task_id, min(f.failed_at) as first_at, max(f.failed_at) as last_at, count(*) as failures,
                max(f.seq) as seq, (max(array[f.seq, f.attempt, f.max_attempts]))[2:] as attempts,
                count(*) filter (where f.retry_at is null) as given_up, max(f.rule) as rule
            from mend._failure f
            where f.task_id = any (ids)
                and coalesce(f.fingerprint, mend.fingerprint(f.message, f.error_type, f.code, f.http_status)) = cause
            group by f.task_id
        )
        select row(
            m.first_at, m.last_at, m.failures, m.attempts[1], m.attempts[2], m.given_up,
            t.state = 'succeeded' or t.failures > m.seq or (t.checkpoints > 0 and exists (
                select from mend._checkpoint c where c.task_id = t.task_id and c.saved_at > m.first_at offset 0)),
            case when t.state = 'succeeded' and t.failures = m.seq and t.on_recovery is null then t.closed_at end
        )::mend._cause_history
        from met m join mend._task t on t.task_id = any (array[m.task_id])
        where not exists (
            select from mend._rule r
            where r.queue_id = q.queue_id and (r.fingerprint = cause or r.name = m.rule)
                and r.scope = any (mend._enclosing(t.org, t.site))
                and not mend._covers(array[r.scope], scope.org, scope.site)));
end;
$$;

-- Advice to retry a cause for longer, or null. `f` is an example of it, and `p` the policy that it has today.
create or replace function mend._advise_waiting(
    q mend._queue, scope mend._scope, f mend._failure, p mend.policy, histories mend._cause_history[]
) returns mend._advice
language plpgsql stable as $$
declare
    retry_time constant interval := mend._total_retry_time(p);
    seen record;
    needed interval;
    better mend.policy := mend._policy_for(q, f.step, 'cause_' || f.fingerprint, scope.org, scope.site);
    a mend._advice;
begin
    select
        count(*) filter (where c.given_up > 0) as given_up,
        count(*) filter (where c.given_up > 1 or (c.given_up > 0 and c.got_past)) as tried_again,
        count(*) filter (where c.given_up = 0 and c.got_past) as in_time,
        count(*) filter (where is_late) as late,
        percentile_disc(0.9) within group (order by c.succeeded_at - c.first_at) filter (where is_late) as late_by,
        max(c.first_at) filter (where is_late) > min(c.succeeded_at) filter (where is_late) as has_come_back,
        count(*) filter (where c.max_attempts = p.max_attempts and c.given_up > 0 and not c.got_past) as lost,
        count(*) filter (
            where c.max_attempts = p.max_attempts and c.given_up = 0 and c.attempt = c.max_attempts - 1
                and c.succeeded_at - c.first_at >= retry_time / 2) as just_in_time
    into seen
    from unnest(histories) c,
        -- A success after more than a week is put down to a fix, and not to waiting.
        coalesce(
            c.given_up > 0 and c.succeeded_at - c.first_at between retry_time + '1 s' and '168 hours', false) is_late;

    -- A bug also goes away, once, when its fix is deployed. So a cause whose class may mean a bug counts only if it
    -- struck again after a task had recovered from it.
    if seen.late >= 10 and seen.late * 2 >= seen.tried_again
        and (seen.has_come_back or f.class not in ('unknown', 'permanent'))
    then
        needed := seen.late_by;
        a.evidence := format(
            '%s ran out of attempts on it. %s of them succeeded later, nine in ten within %s of first failing.',
            mend._pluralize(seen.given_up, 'task', 'tasks'), seen.late, mend._rounded_up(needed));
    elsif seen.just_in_time >= 10 and seen.lost >= 10 and seen.just_in_time * 3 >= seen.lost then
        needed := greatest(retry_time * 4, '1 minute');
        a.evidence := format(
            'Of %s that came to their last attempt, %s succeeded on it and %s were given up.',
            mend._pluralize(seen.just_in_time + seen.lost, 'task', 'tasks'), seen.just_in_time, seen.lost);
    end if;
    if needed is null or needed > '720 hours' then
        return null;
    end if;

    -- Early retries are kept if they save a tenth of the tasks. Otherwise they are wasted calls.
    better.jitter := least(better.jitter, 0.5);
    better.max_delay := mend._rounded_up(needed / 2 / (1 - better.jitter::float8))::interval;
    better.delay := case
        when seen.in_time * 10 >= seen.in_time + seen.given_up
            then least(mend._rounded_up(p.delay)::interval, better.max_delay)
        else better.max_delay
    end;
    better.backoff := 'exponential';
    better.factor := 2;
    better.max_attempts := case when better.delay < better.max_delay then least(p.max_attempts, 20) else 1 end;
    better.max_age := null;
    while mend._total_retry_time(better) * (1 - better.jitter::float8) < needed loop
        better.max_attempts := better.max_attempts + 1;
    end loop;
    -- One more attempt is a margin.
    better.max_attempts := better.max_attempts + 1;

    a.finding := format(
        '"%s" recovers, but later than the policy waits. Retry it for %s.',
        mend._cause_in_words(f), mend._rounded_up(needed));
    a.evidence := a.evidence || case
        when p.max_attempts = 1 then ' The policy never retries it.'
        else format(' The policy gives up after %s.', mend._rounded_up(retry_time))
    end;
    a.statement := mend._policy_for_cause(
        q, scope, f, 'max_attempts => ' || better.max_attempts, mend._argument('backoff', better.backoff),
        'factor => 2', mend._argument('delay', mend._rounded_up(better.delay)),
        mend._argument('max_delay', mend._rounded_up(better.max_delay)),
        'jitter => ' || better.jitter,
        case when p.max_age is not null or not (mend._kind(q)).has_runs
            then mend._argument('max_age', mend._rounded_up(greatest(p.max_age, mend._total_retry_time(better) * 1.5)))
        end);
    return a;
end;
$$;

-- Advice to stop retrying a cause, or null. `f` is an example of it, and `p` the policy that it has today.
create or replace function mend._advise_stopping(
    q mend._queue, scope mend._scope, f mend._failure, p mend.policy, histories mend._cause_history[]
) returns mend._advice
language plpgsql stable as $$
declare
    seen record;
    has_lasted boolean;
    others_succeed boolean;
    a mend._advice;
begin
    select
        count(*) filter (where c.given_up > 0 and c.failures > 1) as given_up, sum(c.failures - 1) as retries,
        bool_or(c.got_past) as has_passed, min(c.first_at) as first_at, max(c.last_at) as last_at
    into seen
    from unnest(histories) c;
    if p.max_attempts = 1 or seen.given_up < 20 or seen.has_passed then
        return null;
    end if;

    -- Nothing recovers during an outage either. There are two signs that this is no outage: the cause has lasted a day,
    -- and other tasks succeeded meanwhile. One is enough, but a class that suggests an outage needs both.
    has_lasted := seen.last_at - seen.first_at >= '24 hours';
    others_succeed := (select count(*) = 5 from mend._successes(q, scope, seen.first_at, seen.last_at, 5));
    if has_lasted::integer + others_succeed::integer < 1 + (f.class in ('transient', 'timeout'))::integer then
        return null;
    end if;

    a.finding := format('"%s" never recovers. Stop retrying it.', mend._cause_in_words(f));
    a.evidence := format(
        '%s ran out of attempts on it over %s%s. None of %s got past it.',
        mend._pluralize(seen.given_up, 'task', 'tasks'), mend._in_words(seen.last_at - seen.first_at),
        case when others_succeed then ', while others succeeded' end,
        mend._pluralize(seen.retries, 'retry', 'retries'));
    a.statement := case
        -- A permanent failure also undoes a task's steps, which is more than this advice means.
        when exists (
            select from mend._compensation c
            where c.queue_id = q.queue_id
                and mend._overlaps(array[mend._scope_key(scope.org, scope.site)], c.org, c.site)
        ) or (mend._policy_for(q, f.step, 'permanent', scope.org, scope.site)).max_attempts > 1
            then mend._policy_for_cause(q, scope, f, 'max_attempts => 1')
        else mend._rule_for_cause(q, scope, f, 'permanent')
    end;
    return a;
end;
$$;

-- How long a policy goes on retrying, before jitter.
create or replace function mend._total_retry_time(p mend.policy) returns interval
language sql immutable as $$
    select least(p.max_age, coalesce(sum(mend._wait(p, n)), interval '0'))
    from pg_catalog.generate_series(1, least(p.max_attempts - 1, 1000)) as n;
$$;

-- Statements that give the cause of `f` a class of its own, and that class a policy.
create or replace function mend._policy_for_cause(
    q mend._queue, scope mend._scope, f mend._failure, variadic fields text[]
) returns text
language plpgsql stable as $$
declare
    own_class constant text := 'cause_' || f.fingerprint;
begin
    return mend._rule_for_cause(q, scope, f, own_class) || (
        -- A step's policy outranks a class's, so the class is named again under each step that has one.
        select string_agg(
            e'\n' || mend._statement(
                'set_policy', q, scope,
                variadic array[mend._argument('step', s.step), mend._argument('class', own_class)] || fields),
            '' order by s.step nulls first)
        from (
            select null::text as step
            union
            select l.step from mend._policy l
            where l.queue_id = q.queue_id and l.scope = any (mend._enclosing(scope.org, scope.site)) and l.class is null
        ) s);
end;
$$;

-- A statement that gives a class to the cause of `f` and to no other. It names the cause by its fingerprint, so none of
-- the error's text ends up in SQL that a user will paste.
create or replace function mend._rule_for_cause(q mend._queue, scope mend._scope, f mend._failure, class text)
returns text
language sql stable as $$
    select mend._statement(
        'set_rule', q, scope, mend._literal('cause ' || f.fingerprint, null), mend._argument('class', class),
        mend._argument('fingerprint', f.fingerprint));
$$;
