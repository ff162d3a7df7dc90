-- A worker's whole turn in one call: the outcomes of the tasks that it has finished, and the leases of its next ones.
-- The everyday cases each take one statement, which 4_store has. Whatever those leave goes to the general path of
-- claim.sql and report.sql. See "Fast paths" in docs/CONTRIBUTING.md.

create or replace function mend.exchange(
    queue text,
    max_tasks integer default 1,
    worker text default null,
    lease interval default null,
    done_ids bigint[] default null,
    done_tokens bigint[] default null,
    results jsonb[] default null,
    failed_ids bigint[] default null,
    failed_tokens bigint[] default null,
    messages text[] default null,
    error_types text[] default null,
    tracebacks text[] default null,
    codes text[] default null,
    http_statuses integer[] default null,
    retry_afters interval[] default null,
    classes text[] default null,
    steps text[] default null,
    failed_costs numeric[] default null,
    done_costs numeric[] default null
) returns setof mend.exchanged
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    now constant timestamptz := mend.now();
    fast record;
    reported record;
    settled bigint[];
    news integer;
    more_news integer;
    leased integer;
    q mend._queue;
begin
    if lease is not null or max_tasks is distinct from 1 then
        lease := mend._duration(lease, 'lease', '1 ms');
        max_tasks := mend._lease_size(max_tasks, 'max_tasks');
    end if;

    select s.queue_id, coalesce(exchange.lease, s.lease) as lease, s.gated into fast
    from mend._fast_queue(queue) s;
    q := fast.gated;

    if num_nonnulls(done_ids, done_tokens, results, done_costs) > 0 then
        if done_costs is null and mend._is_batch(done_ids, array[array_dims(done_tokens), array_dims(results)]) then
            if results is not null then
                perform mend._check_documents(results, 'a result');
            end if;
            reported := mend._complete_plain(done_ids, done_tokens, results, now, fast.queue_id);
            settled := reported.closed;
            if reported.to_count is not null then
                perform mend._count_plain_successes(reported.to_count, reported.breaker, reported.org);
            end if;
        end if;
        if (cardinality(settled) = cardinality(done_ids)) is not true then
            return query select * from mend._complete_rest(settled, done_ids, done_tokens, results, done_costs);
            get diagnostics news = row_count;
            max_tasks := mend._lease_size(max_tasks, 'max_tasks', news);
        end if;
    end if;

    if num_nonnulls(failed_ids, failed_tokens, messages) > 0 then
        settled := case
            when num_nonnulls(retry_afters, classes, steps, failed_costs) = 0 and mend._is_batch(failed_ids, array[
                array_dims(failed_tokens), array_dims(messages), array_dims(error_types), array_dims(tracebacks),
                array_dims(codes), array_dims(http_statuses)])
                and case when q.has_breakers then mend._is_clear(q) else true end
            then mend._retry_plain(
                fast.queue_id, now, failed_ids, failed_tokens, messages, error_types, tracebacks, codes, http_statuses)
        end;
        if q.has_breakers and settled is not null then
            perform mend._count_calls(q, array(
                select row(t.org, t.site, null, t.class, null, null, null, null, null)::mend._call
                from unnest(settled) id join mend._task t on t.task_id = any (array[id])));
        end if;
        if (cardinality(settled) = cardinality(failed_ids)) is not true then
            return query select * from mend._fail_rest(
                settled, failed_ids, failed_tokens, messages, error_types, tracebacks, codes, http_statuses,
                retry_afters, classes, steps, failed_costs);
            get diagnostics more_news = row_count;
            max_tasks := mend._lease_size(max_tasks, 'max_tasks', coalesce(news, 0) + more_news);
        end if;
    end if;

    -- From here on this is mend.claim, which would cost a tenth more to call.
    if (case when q.has_gates then mend._is_clear(q) else fast.queue_id is not null end) then
        return query
        select *, null from mend._lease_due(
            fast.queue_id, max_tasks, mend._scan_start(fast.queue_id), mend.now(), left(worker, 200), fast.lease);
        get diagnostics leased = row_count;
    end if;
    if leased is distinct from max_tasks then
        return query select *, null from mend._claim_rest(queue, fast.queue_id, q, max_tasks, leased, worker, lease);
    elsif mend.now() >= now + interval '1 ms' then
        perform mend._hint_after_slow_claim(fast.queue_id);
    end if;
end;
$$;

comment on function mend.exchange is
'Reports outcomes, as `complete` and `fail` do, and then claims up to `max_tasks`. The arrays of each kind run in '
'parallel, and one that is left out means none. A row with a `token` is a new lease. A row without is news of a '
'report, in `outcome`: `lease_lost`, the state of a failed task that is not retried, or `locked` if another '
'transaction has the task, in which case report it again later. Role: worker.';

-- Whether `ids` is a flat list of a size that a call may take, and each of the other arrays that is given has its
-- shape. The general path says what is wrong with any other.
create or replace function mend._is_batch(ids bigint[], other_dimensions text[]) returns boolean
language sql immutable as $$
    select array_ndims(ids) = 1 and cardinality(ids) <= 10000
        and (array_dims(ids) = all (other_dimensions)) is not false;
$$;

-- The general path for the successes of an exchange that are not `settled`. Returns the news of them.
create or replace function mend._complete_rest(
    settled bigint[], ids bigint[], tokens bigint[], results jsonb[], costs numeric[]
)
returns setof mend.exchanged
language plpgsql as $$
declare
    rest constant record := mend._lock_rest(
        settled, ids, tokens, array[mend._array_length(results, 'results'), mend._array_length(costs, 'done_costs')]);
begin
    return query
    select n.* from mend.complete_many(
        mend._elements_at(ids, rest.places), mend._elements_at(tokens, rest.places),
        case when results is not null then mend._elements_at(results, rest.places) end,
        case when costs is not null then mend._elements_at(costs, rest.places) end
    ) c, mend._news_of_report(c.task_id, c.state) n
    where rest.places is not null and c.state <> 'succeeded'
    union all
    select n.* from unnest(rest.busy) id, mend._news_of_report(id, 'locked') n;
end;
$$;

-- The same for its failures.
create or replace function mend._fail_rest(
    settled bigint[], ids bigint[], tokens bigint[], messages text[], error_types text[], tracebacks text[],
    codes text[], http_statuses integer[], retry_afters interval[], classes text[], steps text[], costs numeric[]
)
returns setof mend.exchanged
language plpgsql as $$
declare
    rest constant record := mend._lock_rest(settled, ids, tokens, array[
        mend._array_length(messages, 'messages'), mend._array_length(error_types, 'error_types'),
        mend._array_length(tracebacks, 'tracebacks'), mend._array_length(codes, 'codes'),
        mend._array_length(http_statuses, 'http_statuses'), mend._array_length(retry_afters, 'retry_afters'),
        mend._array_length(classes, 'classes'), mend._array_length(steps, 'steps'),
        mend._array_length(costs, 'failed_costs')]);
begin
    return query
    select n.* from mend._fail_leased(
        ids, tokens, messages, error_types, tracebacks, codes, http_statuses, retry_afters, classes, steps, costs,
        skipped => settled || rest.busy
    ) o, mend._news_of_report(o.task_id, o.state) n
    where rest.places is not null and o.state <> 'waiting'
    union all
    select n.* from unnest(rest.busy) id, mend._news_of_report(id, 'locked') n;
end;
$$;

-- Checks the sizes of an exchange's arrays, and locks its tasks that are not `settled`. Returns their `places`, and the
-- ids of those that are `busy` in another transaction. Most locks last for one call, so it tries for a moment.
create or replace function mend._lock_rest(
    settled bigint[], ids bigint[], tokens bigint[], other_sizes integer[], out places integer[], out busy bigint[]
)
language plpgsql as $$
begin
    perform mend._check_batch(coalesce(ids, '{}'), tokens, other_sizes);
    busy := mend._try_lock(mend._without(ids, coalesce(settled, '{}')), for_report => true);
    for retry in 1 .. 5 loop
        exit when busy = '{}';
        perform pg_sleep(0.002 * retry);
        busy := mend._try_lock(busy, for_report => true);
    end loop;
    select array_agg(u.place::integer) into places from unnest(ids) with ordinality u (id, place)
    where u.id is null or u.id not in (select unnest(settled || busy));
end;
$$;

create or replace function mend._news_of_report(id bigint, outcome text) returns setof mend.exchanged
language sql immutable as $$
    select id, null::bigint, null, null::jsonb, null::integer, null::jsonb, null, null, null::interval, outcome;
$$;
