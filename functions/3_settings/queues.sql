-- Creates, changes and lists queues. mend.create_queue has an invoker half, which resolves the handler's name as the
-- caller would, and a definer half, mend._save_queue, which checks access and writes the row. Watching a table,
-- attaching one and creating a sweep also make their queue here, through mend._own_queue. Pausing and dropping a queue
-- are in 7_operate/queue_actions.sql.

-- Runs with the caller's rights and search path, so that `handler` names the function that the caller means.
create or replace function mend.create_queue(
    queue text,
    org text default null,
    site text default null,
    owner text default null,
    lease interval default null,
    deadline interval default null,
    handler text default null,
    run_as text default null,
    notify boolean default null,
    reset text[] default null,
    reason text default null
) returns void
language plpgsql as $$
begin
    perform mend._save_queue(
        queue, org, site, owner, lease, deadline, mend._find_handler(handler), run_as, notify, reset, reason);
end;
$$;

comment on function mend.create_queue is
'Creates a queue, or changes the fields named. With `org`, all its tasks belong to that organization. '
'`owner` is shown in views and alerts. `lease` is 5 minutes. `deadline` is the default for its tasks. '
'`handler` is a SQL function for `work` to run, under the login `run_as`. `notify => false` stops the '
'NOTIFY that wakes workers. Role: admin.';

create or replace function mend.channel(queue text) returns text
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
declare
    scopes constant text[] := mend._scopes('worker');
    q mend._queue := mend._queue_within(queue, 'worker', scopes);
begin
    -- A tenant listening to a shared queue would learn when the others enqueue.
    if not q.notify or not mend._covers(scopes, q.org, q.site) then
        return null;
    end if;

    if q.channel is null then
        update mend._queue s
        set channel = coalesce(s.channel, 'mend_' || replace(gen_random_uuid()::text, '-', ''))
        where s.queue_id = q.queue_id
        returning s.channel into q.channel;
    end if;
    return q.channel;
end;
$$;

comment on function mend.channel is
'The channel to LISTEN on for new tasks in a queue. Notifications are empty, and start with the first '
'call of this function. Null if they are switched off, or if the caller may serve only part of the queue: '
'poll instead. Role: worker.';

create or replace view mend.queues with (security_invoker = true) as
select
    q.name as queue,
    q.org,
    q.site,
    q.kind as door,
    q.owner,
    q.lease,
    q.deadline,
    q.handler,
    q.run_as,
    q.notify,
    quote_ident(s.schema_name) || '.' || quote_ident(s.table_name) as source,
    q.is_paused and exists (
        select from mend._pause as p
        where p.queue_id = q.queue_id and p.paused_at is not null
    ) as paused
from mend._queue as q
left join mend._source as s on q.queue_id = s.queue_id;

comment on view mend.queues is 'The queues that the caller can use.';
comment on column mend.queues.queue is 'The name of the queue.';
comment on column mend.queues.org is 'The organization, if any.';
comment on column mend.queues.site is 'The site, if any.';
comment on column mend.queues.door is
'How work enters: `tasks` (enqueued or reported), `table` (watched or attached) or `sweep`.';
comment on column mend.queues.owner is 'Who answers for it.';
comment on column mend.queues.lease is 'How long a claim lasts without a heartbeat.';
comment on column mend.queues.deadline is 'The default deadline of its tasks.';
comment on column mend.queues.handler is 'The SQL function that `work` runs.';
comment on column mend.queues.run_as is 'The login that serves its table or handler.';
comment on column mend.queues.notify is 'Whether new tasks wake listening workers.';
comment on column mend.queues.source is 'The watched or attached table, or the source of the sweep.';
comment on column mend.queues.paused is 'Whether it is paused, in whole or for an org or site.';

-- The qualified name of a function that takes (jsonb) or (jsonb, jsonb), found on the caller's path.
create or replace function mend._find_handler(handler text) returns text
language plpgsql stable as $$
declare
    bare constant text := regexp_replace(handler, e'\\s*\\([^"]*\\)\\s*$', '');
    qualified text;
begin
    if handler is null then
        return null;
    end if;

    begin
        select format('%s.%I', p.pronamespace::regnamespace, p.proname) into qualified
        from pg_catalog.pg_proc p
        where p.oid = coalesce(to_regprocedure(bare || '(jsonb, jsonb)'), to_regprocedure(bare || '(jsonb)'))
            and p.prokind = 'f' and not p.proretset;
    exception when invalid_name or syntax_error or invalid_text_representation or feature_not_supported then
        qualified := null;
    end;
    perform mend._require(
        qualified is not null, 'handler', handler, 'a function of (payload jsonb) or (payload jsonb, task jsonb)');
    return qualified;
end;
$$;

-- The half of mend.create_queue that needs the owner's rights.
create or replace function mend._save_queue(
    queue text,
    org text,
    site text,
    owner text,
    lease interval,
    deadline interval,
    handler text,
    run_as text,
    notify boolean,
    reset text[],
    reason text
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._own_queue(queue, org, site);
    changes constant jsonb := jsonb_build_object(
        'owner', mend._name(owner, 'owner'),
        'lease', mend._duration(lease, 'lease', '1 ms'),
        'deadline', mend._duration(deadline, 'deadline', '1 ms'),
        'handler', handler,
        'notify', notify
    );
begin
    if handler is not null then
        perform mend._require_kind(q, 'tasks');
    end if;
    if handler is not null or run_as is not null then
        update mend._queue s set run_as = mend._run_as(q, _save_queue.run_as) where s.queue_id = q.queue_id;
    end if;
    perform mend._upsert('mend._queue', jsonb_build_object('queue_id', q.queue_id), changes, reset);
    perform mend._refresh_queue(q, moves_gates => false);
    perform mend._log('create_queue', q.name, (q.org, q.site), reason,
        changes || jsonb_build_object('run_as', run_as, 'reset', reset));
end;
$$;

-- Locks and returns the queue of this name, and first creates it if it is missing. The caller must be an admin of the
-- whole queue.
create or replace function mend._own_queue(queue text, org text, site text) returns mend._queue
language plpgsql as $$
declare
    scopes constant text[] := mend._require_scopes('admin');
    q mend._queue;
begin
    perform mend._name(coalesce(queue, ''), 'queue'), mend._alerts_queue();

    if not exists (select from mend._queue where name = queue) then
        perform mend._scope_for('admin', org, site);
        perform mend._require(queue not like 'mend.%', 'queue', queue, 'a name that does not start with "mend."');
        if queue <> btrim(queue) then
            perform mend._require(false, 'queue', queue, format('%L, with no space around it', s.name))
            from mend._queue s where s.name = btrim(queue);
            raise warning 'the name of the new queue % begins or ends with a space', quote_literal(queue);
        end if;
        insert into mend._queue (name, org, site) values (queue, org, site) on conflict do nothing;
    end if;

    -- Queue names are shared by all tenants, so the fact that a name is taken cannot be hidden. Another tenant's queue
    -- therefore gives "permission denied" here, and not "does not exist".
    select * into q from mend._queue s where s.name = queue and mend._covers(scopes, s.org, s.site) for no key update;
    if not found then
        perform mend._forbid('admin', 'queue ' || quote_literal(queue));
    end if;
    if (coalesce(org, q.org), coalesce(site, q.site)) is distinct from (q.org, q.site) then
        perform mend._wrong_state(
            format('queue %L has org %L and site %L', queue, q.org, q.site),
            'A queue cannot move. Leave org and site out, or choose another name.');
    end if;
    return q;
end;
$$;

-- The role whose login will run a queue's table or handler. Whoever registers a table or handler must already be a
-- member of that role, or their code would gain its rights.
create or replace function mend._run_as(q mend._queue, wanted text) returns text
language plpgsql stable as $$
declare
    role constant text := coalesce(wanted, q.run_as, mend._caller());
begin
    perform mend._require(to_regrole(quote_ident(role)) is not null, 'run_as', role, 'an existing database role');
    if not pg_has_role(mend._caller(), role, 'member') then
        raise exception 'permission denied: queue % would run as %, and you are not a member of that role',
            quote_literal(q.name), quote_ident(role)
            using errcode = '42501', hint = 'Pass a role of your own as run_as.';
    end if;
    return role;
end;
$$;
