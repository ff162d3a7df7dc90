-- A little of everything, on a stopped clock, and the functions that add more along each dimension.

create function public.echo(payload jsonb) returns jsonb language sql as 'select payload';

-- Tasks that have been claimed, under the names by which the calls know them.
create table public.held (name text, task_id bigint, token bigint);
create sequence public.keys;
create function public.hold(name text, queue text, tasks integer, org text default null) returns void
language sql as $$
    select count(*) from mend.enqueue_many(
        queue, array_fill('1'::jsonb, array[tasks]),
        array(select nextval('public.keys')::text from generate_series(1, tasks)),
        run_at => mend.now() - interval '1 hour', org => org);
    insert into public.held select name, c.task_id, c.token from mend.claim(queue, tasks, lease => '1 day') as c;
$$;

create function public.fail_all(batch text, message text, retry_after interval default null) returns void
language sql as $$
    with gone as (delete from public.held where name = batch returning *)
    select count(*)
    from (select array_agg(task_id) as ids, array_agg(token) as tokens, array_agg(message) as messages from gone) as g,
        mend.fail_many(g.ids, g.tokens, g.messages, retry_after => fail_all.retry_after);
$$;

create function public.complete_all(batch text) returns void
language sql as $$
    with gone as (delete from public.held where name = batch returning *)
    select count(*)
    from (select array_agg(task_id) as ids, array_agg(token) as tokens from gone) as g,
        mend.complete_many(g.ids, g.tokens);
$$;

-- Digits would be masked, and every number would be the same cause.
create function public.cause(n integer) returns text
language sql as $$
    select 'HTTP 422: no ' || translate(n::text, '0123456789', 'ghijklmnop') || ' here';
$$;

create table public.jobs (id integer primary key, status text not null, error text, failed_at timestamptz);
create index on public.jobs (failed_at) where status = 'failed';
create table public.exports (id integer primary key, status text not null, error text);
-- As mend.watches advises.
create index on public.exports (id) where lower(btrim(status collate "C")) = any('{failed}');
create table public.spare (id integer primary key, status text not null, error text);
create table public.stories (id integer primary key, summary text);
create index on public.stories (id) where summary is null;
create view public.unsummarized as select id from public.stories where summary is null;
insert into public.jobs (id, status) select -n, 'running' from generate_series(1, 20) as n;
insert into public.exports (id, status) select -n, 'running' from generate_series(1, 20) as n;
insert into public.stories (id) select -n from generate_series(1, 20) as n;

create function public.watch_table(queue text, source regclass) returns void
language sql as $$
    select mend.watch(
        queue, source, failed_when => 'status = ''failed''', done_when => 'status = ''completed''',
        error_from => 'error', retry_set => 'status = ''pending''');
$$;

create function public.new_table(name text) returns regclass
language plpgsql as $$
begin
    execute format('create table public.%I (like public.spare including all)', name);
    return format('public.%I', name);
end;
$$;

select public.watch_table('jobs', 'public.jobs');
select mend.attach('exports', 'public.exports', error_column => 'error');
select mend.create_sweep('stories', 'public.unsummarized'), mend.set_budget('stories', 1e9, '1 day');
select mend.create_queue('sql', handler => 'public.echo');
select mend.create_queue(q) from unnest('{plain,gated,undo,repair,empty}'::text[]) as q;
select mend.revoke_access('worker'), mend.grant_access('worker', 'admin', org => 'ours');

-- The queue `gated` has every kind of setting, and gates that are wide open.
select
    mend.set_breaker('gated', per => 'org', open_for => '1 day'),
    mend.set_limit('gated', per => 'org', concurrency => 10000, rate => 1000000),
    mend.set_retry_budget('gated', min_per_minute => 1000000),
    mend.set_policy('gated', class => 'timeout', delay => '0'),
    mend.set_rule('gated', 'bounce', 'permanent', pattern => 'bounced'),
    mend.set_compensation('gated', 'reserve', 'undo'),
    mend.set_recovery('gated', 'repair', step => 'mendable'),
    mend.set_escalation('gated', '{first,second,third}'),
    mend.set_retention('gated', dead_letters => '20 days'),
    mend.set_auto_redrive('gated', '1 day');

select public.hold('plain', 'plain', 10, 'ours'), public.hold('gated', 'gated', 10, 'ours');
select mend.checkpoint(task_id, token, 'reserve') from public.held;
select mend.enqueue('gated', key => 'later', run_at => mend.now() + '1 hour', deadline => '9 days', org => 'ours');
select mend.report_failure('gated', 'dead ' || n, 'bounced', org => 'ours') from generate_series(1, 9) as n;
select mend.report_failure('gated', 'paced ' || n, 'HTTP 410', org => 'ours') from generate_series(1, 9) as n;
select mend.report_failure('gated', 'shared', 'HTTP 404', org => 'ours');
select mend.redrive(queue => 'gated', containing => 'HTTP 410', canary => 1);
insert into public.held select 'item', i.task_id, i.token from mend.next_items(mend.start_run('stories'), 2) as i;

-- A fifth each: succeeded, waiting for a retry, dead of one cause, resolved after a failure, and due.
create function public.add_tasks(first integer, last integer) returns void
language plpgsql as $$
declare
    -- In each of two queues.
    fifth constant integer := greatest((last - first + 1) / 10, 1);
    queue text;
    batch integer;
    ids bigint[];
begin
    perform mend.force_breaker('gated', 'closed', 'theirs');
    foreach queue in array '{plain,gated}'::text[] loop
        for batch in select least(1000, fifth - n) from generate_series(0, fifth - 1, 1000) as n loop
            perform public.hold('new', queue, batch, 'theirs');
            perform mend.checkpoint(h.task_id, h.token, 'first') from public.held as h
            where h.name = 'new' and h.task_id % 10 = 0;
            perform public.complete_all('new');
            perform public.hold('new', queue, batch, 'theirs'), public.fail_all('new', 'no luck', '1 day');
            perform public.hold('new', queue, batch, 'theirs'), public.fail_all('new', 'HTTP 400');
            perform public.hold('new', queue, batch, 'theirs');
            ids := array(select h.task_id from public.held as h where h.name = 'new');
            perform public.fail_all('new', 'odd'), mend.resolve(ids);
            perform mend.enqueue_many(queue, array_fill('1'::jsonb, array[batch]), org => 'theirs');
        end loop;
    end loop;
    perform mend.force_breaker('gated', 'auto', 'theirs');
    insert into public.jobs (id, status) select n, 'completed' from generate_series(first, last) as n;
    insert into public.exports (id, status) select n, 'completed' from generate_series(first, last) as n;
    insert into public.stories (id) select generate_series(first, last);
    perform mend.log_run_stats('stories', mend.now(), mend.now(), 'success') from generate_series(first, last, 20);
end;
$$;
