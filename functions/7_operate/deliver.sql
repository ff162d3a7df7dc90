-- Sends pages from the database itself, through pg_net. It is one more reader of `claim_alerts`. pg_net makes a
-- request only after the commit, so the alerts stay leased, and a later call completes or fails them by the answer.
-- mend._request is unlogged like pg_net's own tables, whose ids start again after a crash or a failover. So an answer
-- to someone else's request is never taken for that of a page.

create or replace function mend.deliver_alerts(out sent integer, out delivered integer, out failed integer)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
declare
    batch record;
begin
    perform mend._scope_for('worker', null, null);
    select 0, s.delivered, s.failed into sent, delivered, failed from mend._settle_requests() s;
    -- With no route, the alerts are left to `pg-mend notify`.
    if not exists (select from mend._route) then
        return;
    end if;
    perform mend._require_pg_net();

    for batch in
        select
            r, min(mend._target_in_words(m.target)) as target, jsonb_agg(to_jsonb(m)) as messages,
            jsonb_path_query_array(jsonb_agg(m.task_ids), '$[*][*]') as task_ids,
            jsonb_path_query_array(jsonb_agg(m.tokens), '$[*][*]') as tokens
        from mend.claim_alerts(worker => 'mend.deliver_alerts') m
        cross join lateral mend._route_for(m.target, m.owner) r
        group by r, case when r.target is null then m.target end
    loop
        declare
            ids constant bigint[] := array(select e::bigint from jsonb_array_elements(batch.task_ids) e);
            tokens constant bigint[] := array(select e::bigint from jsonb_array_elements(batch.tokens) e);
            problem constant text := case when (batch.r).target is null then 'no route for target ' || batch.target
                else mend._post_messages(batch.r, batch.messages) end;
        begin
            if problem is null then
                -- Well beyond the next call, so that the poller does not take back a page that has been answered.
                perform mend.heartbeat_many(ids, tokens, '2 hours');
                sent := sent + cardinality(ids);
            else
                perform mend.fail_many(ids, tokens, array_fill(problem, array[cardinality(ids)]), class => 'unknown');
                failed := failed + cardinality(ids);
            end if;
        end;
    end loop;

    -- Last, so that its alert waits for the next call. After downtime, the first poll may be starting right now.
    perform mend.check_poller();
end;
$$;

comment on function mend.deliver_alerts is
'Hands due pages to pg_net, by the routes of `set_route`, and settles earlier ones by their answers. Only a 2xx is a '
'delivery. Returns how many alerts it `sent`, found `delivered` and `failed`. With no route it sends nothing. '
'Role: worker, everywhere.';

-- Hands the rows of `claim_alerts` for one route to pg_net. Returns what went wrong, or null.
-- Not for gateways: it posts to the URL that it is given.
create or replace function mend._post_messages(route mend._route, messages jsonb) returns text
language plpgsql as $$
declare
    message record;
    request record;
    id bigint;
begin
    for message in
        select * from jsonb_to_recordset(messages)
            m (task_ids bigint[], tokens bigint[], target text, owner text, org text, kind text, title text, body text)
    loop
        -- A reminder would wake someone.
        if route.format = 'pagerduty' and mend.alert_severity(message.kind) = 'info' then
            perform mend.complete_many(message.task_ids, message.tokens);
            continue;
        end if;
        for request in select * from mend._requests(route, to_jsonb(message), message.task_ids) loop
            -- Dynamic, since pg_net need not be installed.
            execute 'select net.http_post(url => $1, body => $2, timeout_milliseconds => 10000)'
            into id using mend._address_of(route), case
                -- pg_net sends UTF-8, and such a database does not know what its other bytes mean.
                when getdatabaseencoding() = 'SQL_ASCII'
                    then regexp_replace(request.body::text, '[^ -~]+', '?', 'g')::jsonb
                else request.body
            end;
            insert into mend._request (task_id, token, request_id, route, sent_at)
            select u.task_id, u.token, id, route.target, mend.now()
            from unnest(message.task_ids, message.tokens) u (task_id, token)
            where u.task_id in (select unnest(request.task_ids));
        end loop;
    end loop;
    return null;
exception when others then
    -- The error's own text may quote the URL.
    return format('delivery to route %s failed: SQLSTATE %s in the call of pg_net', route.target, sqlstate);
end;
$$;

-- Completes or fails each leased alert whose request has been answered, is lost, or has waited for five minutes.
-- Not for gateways: it reads pg_net's answers.
create or replace function mend._settle_requests(out delivered integer, out failed integer)
language plpgsql set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    now constant timestamptz := mend.now();
    leased constant bigint[] := array(
        select t.task_id from mend._task t
        where t.task_id = any (array(select l.task_id from mend._leased_items(0) l))
            and (t.token is not null and t.worker = 'mend.deliver_alerts') is true
        for update skip locked);
    answers jsonb;
    withdrawn bigint[];
    outcome record;
begin
    select 0, 0 into delivered, failed;
    if leased <> '{}' and to_regclass('net._http_response') is not null then
        execute 'select jsonb_object_agg(id, jsonb_build_object(
                ''status'', status_code, ''timed_out'', timed_out, ''error'', error_msg,
                ''is_moved'', status_code = 200 and headers ?| ''{Location,location}''))
            from net._http_response where id = any ($1)'
        into answers using array(select r.request_id from mend._request r where r.task_id = any (leased));
    end if;

    withdrawn := mend._withdraw_requests(array(
        select r.request_id from mend._request r
        where r.task_id = any (leased) and r.sent_at <= now - interval '5 min'));

    for outcome in
        select array_agg(t.task_id) as ids, array_agg(t.token) as tokens, p.problem, p.may_have_arrived
        from mend._task t
        left join mend._request r on (r.task_id, r.token) = (t.task_id, t.token)
        cross join lateral (select answers -> r.request_id::text) a (answer)
        cross join lateral mend._delivery_problem(r.route, a.answer, r.request_id = any (withdrawn)) p
        where t.task_id = any (leased) and (a.answer is not null or (r.sent_at > now - interval '5 min') is not true)
        group by p.problem, p.may_have_arrived
    loop
        if outcome.problem is null then
            perform mend.complete_many(outcome.ids, outcome.tokens);
            delivered := delivered + cardinality(outcome.ids);
        else
            perform mend.fail_many(
                outcome.ids, outcome.tokens, array_fill(outcome.problem, array[cardinality(outcome.ids)]),
                code => case when outcome.may_have_arrived then 'partly_delivered' end, class => 'unknown');
            failed := failed + cardinality(outcome.ids);
        end if;
    end loop;

    delete from mend._request r
    where not exists (select from mend._task t where t.task_id = any (array[r.task_id]) and t.token = r.token);
end;
$$;

-- What to store of pg_net's answer, or null if it is a delivery, and whether the service may have the page anyway. A
-- response's content may quote the URL, so it is never read, and curl's own error is repeated only if it is all words.
-- pg_net follows a redirect with a GET, and keeps the first response's headers beside the last one's status.
create or replace function mend._delivery_problem(
    route text, answer jsonb, is_withdrawn boolean, out problem text, out may_have_arrived boolean
)
language sql immutable as $$
    select
        concat('delivery ', 'to route ' || route || ' ', 'failed: ') || case
            when route is null then 'the server restarted before pg_net had answered'
            when is_withdrawn
                then 'pg_net did not send it. It serves only the database that pg_net.database_name names.'
            when answer is null
                then 'pg_net has no answer. It keeps one for pg_net.ttl, so call deliver_alerts each minute.'
            when answer ->> 'is_moved' = 'true' then 'the URL redirects. Give set_route the webhook''s own address.'
            when answer ->> 'status' like '2__' and answer ->> 'error' is null then null
            when answer ->> 'status' is not null then 'HTTP ' || (answer ->> 'status')
            when answer ->> 'timed_out' = 'true' then 'timed out'
            when answer ->> 'error' ~ '^[A-Za-z ,'']+$' then answer ->> 'error'
            else 'the request could not be made'
        end,
        (is_withdrawn or answer ->> 'status' ~ '^(4..|50[03])$' or answer ->> 'error' ~ '^Could.* (connect|resolve) ')
            is not true;
$$;

-- Takes back requests that pg_net has not begun. It would otherwise send every attempt once it works again, long after
-- the pages have stopped being true. Returns those that it took back.
-- Not for gateways: it deletes the requests that it is given.
create or replace function mend._withdraw_requests(ids bigint[]) returns bigint[]
language plpgsql as $$
declare
    withdrawn bigint[];
begin
    if has_table_privilege(to_regclass('net.http_request_queue'), 'delete') then
        execute 'with gone as (
                delete from net.http_request_queue
                where id in (select id from net.http_request_queue where id = any ($1) for update skip locked)
                returning id)
            select array_agg(id) from gone'
        into withdrawn using ids;
    end if;
    return withdrawn;
end;
$$;
