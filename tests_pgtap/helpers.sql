-- What the tests share. Each test runs in one transaction, on the stopped clock of clock.sql.

-- Task ids by key, so that tests need no variables. The latest task wins.
create function test.id(key text) returns bigint
language sql security definer as $$
    select max(t.task_id) from mend.tasks as t where t.key = id.key;
$$;

create function test.task(key text) returns mend.tasks
language sql security definer as $$
    select t from mend.tasks as t where t.task_id = test.id(task.key);
$$;

create function test.state(key text) returns text
language sql as $$
    select (test.task(key)).state;
$$;

create function test.token(id bigint) returns bigint
language sql security definer as $$
    select t.token from mend._task as t where t.task_id = id;
$$;

create function test.wait(key text) returns interval
language sql as $$
    select (test.task(key)).run_at - mend.now();
$$;

-- A queue whose waits are exact.
create function test.queue(name text, delay interval default null, max_attempts integer default null)
returns void
language sql as $$
    select mend.create_queue(name);
    select mend.set_policy(name, jitter => 0, delay => delay, max_attempts => max_attempts);
$$;

-- The keys of the tasks that a claim gets.
create function test.claim(queue text, max_tasks integer default 100) returns text[]
language sql as $$
    select array(select c.key from mend.claim(queue, max_tasks) as c);
$$;

create function test.complete(key text, cost numeric default null) returns void
language sql as $$
    select mend.complete(test.id(key), test.token(test.id(key)), cost => cost);
$$;

create function test.fail(key text, message text default 'boom', class text default null, cost numeric default null)
returns mend.outcome
language sql as $$
    select mend.fail(test.id(key), test.token(test.id(key)), message, class => class, cost => cost);
$$;

create function test.begin_step(key text, step text) returns text
language sql as $$
    select b.action from mend.begin_step(test.id(key), test.token(test.id(key)), step) as b;
$$;

create function test.checkpoint(key text, step text, result jsonb default null) returns void
language sql as $$
    select mend.checkpoint(test.id(key), test.token(test.id(key)), step, result);
$$;

-- Claims whatever is due in a queue and completes it, or fails it for good. Returns the last payload.
create function test.work(queue text, error text default null) returns jsonb
language plpgsql as $$
declare
    t mend.claimed;
    payload jsonb;
begin
    for t in select * from mend.claim(queue, 1000) loop
        if error is null then
            perform mend.complete(t.task_id, t.token);
        else
            perform mend.fail(t.task_id, t.token, error, class => 'permanent');
        end if;
        payload := t.payload;
    end loop;
    return payload;
end;
$$;

-- Makes a dead letter, by reporting a permanent failure.
create function test.bury(queue text, key text, message text default 'boom', org text default null) returns void
language sql as $$
    select mend.report_failure(queue, key, message, class => 'permanent', org => org);
$$;

-- Moves the clock and polls. Returns what the poll did, as an object.
create function test.poll(later interval default '0') returns jsonb
language sql as $$
    select test.advance(later);
    select coalesce(jsonb_object_agg(p.action, p.tasks), '{}') from mend.poll(time_limit => '1 hour') as p;
$$;

create function test.alerts() returns text[]
language sql as $$
    select array(select t.payload ->> 'kind' from mend.tasks as t where t.queue = 'mend.alerts' order by t.task_id);
$$;

-- Delivers the alerts that are due. Returns each message as `target: body`.
create function test.pages() returns text[]
language plpgsql as $$
declare
    page record;
    pages text[] := '{}';
begin
    for page in select * from mend.claim_alerts() loop
        perform mend.complete_many(page.task_ids, page.tokens);
        pages := pages || format('%s: %s', page.target, page.body);
    end loop;
    return pages;
end;
$$;

create function test.incident() returns bigint
language sql security definer as $$
    select max(i.incident_id) from mend.incidents as i;
$$;

create function test.run() returns bigint
language sql security definer as $$
    select max(r.run_id) from mend.run_stats as r;
$$;

-- The keys of the items that the latest run, or another, gets next.
create function test.items(max_items integer default 100, run bigint default null) returns text[]
language sql as $$
    select array(select i.key from mend.next_items(coalesce(run, test.run()), max_items) as i);
$$;

-- A job table as teams have them, with rows 1 to 9 running.
create function test.jobs() returns void
language plpgsql as $$
begin
    create table public.jobs (
        id integer primary key,
        status text not null default 'running',
        title text,
        owner text,
        error text,
        locked_by text,
        updated_at timestamptz
    );
    insert into public.jobs (id) select generate_series(1, 9);
end;
$$;

-- A table with no status column, watched as the queue `outbox`, with rows 1 to 9 waiting to be sent.
create function test.outbox(more text default '') returns void
language plpgsql set client_min_messages = warning as $$
begin
    create table if not exists public.outbox (
        id integer primary key,
        kind text,
        tenant text,
        started_at timestamptz,
        sent_at timestamptz,
        gave_up_at timestamptz,
        is_cancelled boolean,
        last_error text
    );
    insert into public.outbox (id) select generate_series(1, 9) on conflict do nothing;
    execute format(
        $sql$select mend.watch(
            'outbox', 'outbox', failed_when => 'gave_up_at is not null', done_when => 'sent_at is not null',
            cancelled_when => 'is_cancelled', error_from => 'last_error', retry_set => 'gave_up_at = null' %s)$sql$,
        coalesce(', ' || nullif(more, ''), ''));
    perform mend.set_policy('outbox', jitter => 0);
end;
$$;

-- Fails these rows of public.outbox, as its application would.
create function test.give_up(ids integer[], error text default 'boom') returns void
language plpgsql as $$
begin
    update public.outbox set gave_up_at = mend.now(), last_error = error where id = any (ids);
end;
$$;

-- The rows of public.outbox that are failed, and so have not been requeued.
create function test.given_up() returns integer[]
language plpgsql as $$
begin
    return array(select o.id from public.outbox o where o.gave_up_at is not null order by o.id);
end;
$$;

create function test.status(job integer) returns text
language plpgsql as $$
begin
    return (select j.status from public.jobs j where j.id = job);
end;
$$;

-- A sweep named `stories` over rows 1 to n that have no summary.
create function test.stories(n integer) returns void
language plpgsql as $$
begin
    create table public.stories (
        id integer primary key,
        summary text,
        rank integer,
        version integer not null default 1,
        org text,
        tried_at timestamptz
    );
    insert into public.stories (id) select generate_series(1, n);
    create view public.unsummarized as select * from public.stories where summary is null;
    perform mend.create_sweep('stories', 'public.unsummarized');
end;
$$;

-- An order of three steps whose first two can be undone, claimed, with both done.
create function test.order(key text) returns void
language sql as $$
    select test.queue('orders'), test.queue('undo');
    select mend.set_compensation('orders', 'reserve', 'undo'), mend.set_compensation('orders', 'charge', 'undo');
    select mend.enqueue('orders', '{"sku": 7}', key);
    select test.claim('orders');
    select test.checkpoint(key, 'reserve', '"r-1"');
    select test.checkpoint(key, 'charge', '"c-1"');
$$;

-- How many pages of pg_mend's tables and indexes a statement asks for.
create function test.pages_read(statement text) returns bigint
language plpgsql as $$
declare
    so_far constant text := $sql$
        select sum(pg_stat_get_xact_blocks_fetched(c.oid)) from pg_class c where c.relnamespace = 'mend'::regnamespace
    $sql$;
    before bigint;
    after bigint;
begin
    execute so_far into before;
    execute statement;
    execute so_far into after;
    return after - before;
end;
$$;

-- How many rows and index entries of pg_mend's a statement reads. In a small table these show what pages would not.
create function test.rows_read(statement text) returns bigint
language plpgsql as $$
declare
    so_far constant text := $sql$
        select sum(pg_stat_get_xact_tuples_returned(c.oid)) from pg_class c where c.relnamespace = 'mend'::regnamespace
    $sql$;
    before bigint;
    after bigint;
begin
    execute so_far into before;
    execute statement;
    execute so_far into after;
    return after - before;
end;
$$;
