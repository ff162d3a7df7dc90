-- Puts rows in every table of pg_mend through its public calls, for the tests of upgrades and backups, and
-- leaves work in every state. It runs on every release and on the working tree, so it names nothing private,
-- and the calls of a later release go in a file of their own, which psql's \if skips on earlier ones.
-- The clock is the real one, so whatever is meant to stay as it is waits an hour or more.

create table jobs (id integer primary key, status text not null, error text);
insert into jobs (id, status) values (1, 'running'), (2, 'running'), (3, 'running');
select mend.attach('jobs', 'jobs', error_column => 'error');
select mend.set_policy('jobs', delay => '0');

create function echo(payload jsonb) returns jsonb language sql as 'select payload';
select mend.create_queue('echo');
select mend.set_steps('echo', '{first}', '{echo}');
select mend.create_queue('echo', handler => 'echo');
select mend.enqueue('echo', '{"text": "naïve \t \\ \n ☃"}');
call mend.work();

select mend.create_queue('orders', lease => '1 day'), mend.create_queue('undo'), mend.create_queue('repair');
select mend.set_compensation('orders', 'reserve', 'undo');
select mend.set_recovery('orders', 'repair');
select mend.set_retry_budget('orders');
select mend.set_retention('orders', closed_tasks => '90 days');
select mend.enqueue('orders', '{"sku": 7}', 'order-1');
create table held_lease as select task_id, token from mend.claim('orders');
select mend.checkpoint(task_id, token, 'reserve', '"r-1"') from held_lease;

select mend.create_queue('mail');
select mend.set_rule('mail', 'bounce', 'permanent', pattern => 'bounced');
select mend.set_escalation('mail', '{tpm,council}');
select mend.report_failure('mail', 'acme-1', 'bounced', org => 'acme');
select mend.report_failure('mail', 'globex-' || n, 'bounced', org => 'globex')
from generate_series(1, 3) as n;
select mend.pause('mail', 'migrating');
select mend.redrive(array(select task_id from mend.tasks where key in ('globex-1', 'globex-2')), canary => 1);

select mend.create_queue('api');
select mend.set_breaker('api', failures => 2, open_for => '1 day');
select mend.report_failure('api', 'call-' || n, 'connection refused') from generate_series(1, 2) as n;
select mend.report_failure('orders', 'order-2', 'connection refused');
select mend.set_breaker('orders');
select mend.report_success('orders', 'order-2');

create table stories (id integer primary key);
insert into stories values (1), (2);
select mend.create_sweep('stories', 'stories');
select mend.set_budget('stories', 100, '1 day');
select mend.complete(task_id, token, cost => 2)
from mend.next_items(mend.start_run('stories', item_cost => 1));

-- What the workers hold, each lease under a name.
create table leases (name text primary key, task_id bigint not null, token bigint not null);
create procedure take(queue text, name text) language sql as $$
    insert into leases select name, task_id, token from mend.claim(queue, worker => 'w-1', lease => '1 day');
$$;

-- Steps: one begun, and undos that are half done, stuck, and not yet started after a cancel.
select mend.create_queue('trips', owner => 'travel'), mend.create_queue('trips.undo');
select mend.set_compensation('trips', step, 'trips.undo') from unnest(array['flight', 'hotel', 'car']) as step;

select mend.enqueue('trips', '{"to": "Oslo"}', 'begun');
call take('trips', 'begun');
select mend.checkpoint(task_id, token, 'flight', '"F-1"') from leases where name = 'begun';
select mend.begin_step(task_id, token, 'hotel') from leases where name = 'begun';

select mend.enqueue('trips', '{"to": "Rome"}', 'half undone');
call take('trips', 'half undone');
select mend.checkpoint(l.task_id, l.token, s.step, to_jsonb(upper(s.step)))
from leases as l
cross join unnest(array['flight', 'hotel', 'car']) as s (step)
where l.name = 'half undone';
select mend.fail(task_id, token, 'no visa', class => 'permanent') from leases where name = 'half undone';
select mend.complete(task_id, token) from mend.claim('trips.undo');
call take('trips.undo', 'undo of hotel');

select mend.enqueue('trips', '{"to": "Lima"}', 'stuck');
call take('trips', 'stuck');
select mend.checkpoint(task_id, token, 'flight', '"F-3"') from leases where name = 'stuck';
select mend.begin_step(task_id, token, 'hotel') from leases where name = 'stuck';
select mend.fail(task_id, token, 'no rooms', class => 'permanent') from leases where name = 'stuck';
select mend.fail(task_id, token, 'no refunds', class => 'permanent') from mend.claim('trips.undo');

select mend.enqueue('trips', '{"to": "Kyiv"}', 'called off');
call take('trips', 'called off');
select mend.checkpoint(task_id, token, 'flight', '"F-4"') from leases where name = 'called off';
select mend.cancel(task_id, 'changed plans') from leases where name = 'called off';

-- Recoveries under way, one to end in a retry and one to resolve its task.
select mend.create_queue('imports'), mend.create_queue('imports.repair');
select mend.set_recovery('imports', 'imports.repair', on_success => 'retry');
select mend.set_recovery('imports', 'imports.repair', step => 'archive', on_success => 'resolve');
select mend.report_failure('imports', 'to retry', 'bad header', class => 'permanent');
call take('imports.repair', 'recovery');
select mend.report_failure('imports', 'to resolve', 'bad header', class => 'permanent', step => 'archive');

-- Retries: with one attempt left, told when to come back, and close to max_age. And work for later.
select mend.create_queue('hooks');
select mend.set_policy('hooks', delay => '1 hour', max_delay => '1 day', jitter => 0);
select mend.set_policy('hooks', step => 'urgent', max_attempts => 2, max_age => '90 minutes');
select mend.report_failure('hooks', 'last try', 'bad gateway', 'HTTPError', 'E' || n, 502, traceback => 'line 7')
from generate_series(1, 2) as n;
select mend.report_failure('hooks', 'throttled', 'HTTP 429', retry_after => '3 hours', title => 'Ping');
select mend.report_failure('hooks', 'ageing', 'HTTP 503', step => 'urgent');
select mend.enqueue('hooks', '[1, null]', 'scheduled', run_at => mend.now() + interval '5 hours');

-- Tasks held for new credentials.
select mend.create_queue('crm');
select mend.report_failure('crm', 'contact-' || n, 'HTTP 401') from generate_series(1, 2) as n;

-- Incidents that are open, acknowledged and closed.
select mend.create_queue('invoices');
select mend.set_escalation('invoices', '{on_call,lead}', after => '2 hours');
select mend.report_failure('invoices', key, message, class => 'permanent')
from (
    values ('open', 'template 1 is broken'), ('acknowledged', 'no tax rate'),
    ('resolved', 'no address'), ('wontfix', 'no address')
) as dead (key, message);
select mend.acknowledge(incident_id, 'looking') from mend.dead_letters where key = 'acknowledged';
select mend.resolve(array[task_id], status => key, note => 'by hand')
from mend.dead_letters where key in ('resolved', 'wontfix');

-- A paced redrive.
select mend.create_queue('receipts');
select mend.report_failure('receipts', 'receipt-' || n, 'out of paper', class => 'permanent')
from generate_series(1, 5) as n;
select mend.redrive(queue => 'receipts', per_minute => 2, reason => 'refilled');

-- A breaker whose probe is out.
select mend.create_queue('texts');
select mend.set_policy('texts', delay => '0');
select mend.set_breaker('texts', failures => 2, open_for => '1 millisecond');
select mend.report_failure('texts', 'text-' || n, 'connection refused') from generate_series(1, 2) as n;
select pg_sleep(0.002);
call take('texts', 'probe');

-- Deadlines, on a task that runs and on one that waits and was given longer.
select mend.create_queue('reports', deadline => '10 hours');
select mend.enqueue('reports', key => 'running late');
call take('reports', 'running late');
select mend.extend_deadline(mend.enqueue('reports', key => 'extended'), '10 hours', 'month end');

-- Tenants on one queue with the same key, one of them paused, and one with a policy of its own.
select mend.create_queue('syncs');
select mend.set_policy('syncs', org => 'acme', max_attempts => 1);
select mend.enqueue('syncs', key => 'nightly', org => org, site => 'berlin')
from unnest(array['acme', 'globex']) as org;
select mend.pause('syncs', 'unpaid', org => 'globex');

-- Keys past the limit of 1 kB, which do not compress and differ only at their end.
create function padded(bytes integer, ending text) returns text language sql immutable as $$
    select string_agg(md5(n::text), '' order by n) || ending from generate_series(1, bytes / 32) n;
$$;

-- An attached table whose rows are waiting, put back and dead, each under a short key and a long one.
create table exports (id text primary key, name text not null, status text not null, error text, org text);
select mend.attach('exports', 'exports', error_column => 'error', title_column => 'name', org_column => 'org');
select mend.set_policy('exports', delay => '1 hour');
select mend.set_policy('exports', class => 'timeout', delay => '0');
insert into exports (id, name, status, error, org)
select padded(size.bytes, failed.fate) as id, size.word || failed.fate as name, 'failed', failed.error, 'acme'
from (values ('waiting', 'connection reset'), ('put back', 'timed out'), ('dead', 'HTTP 404')) as failed (fate, error)
cross join (values (32, 'short '), (2000, 'long ')) as size (bytes, word);

-- A versioned sweep, in a run that has yet to reach its last row. A long key here is too long for any index.
create table pages (place integer primary key, name text not null, url text not null, revision integer not null);
insert into pages (place, name, url, revision)
select page.place, page.name, padded(case when page.name like 'long %' then 6400 else 32 end, page.name), 1
from
    unnest(array['done', 'long done', 'failed', 'long failed', 'dead', 'wontfix', 'leased', 'long leased', 'unread'])
    with ordinality as page (name, place);
select mend.create_sweep('pages', 'pages', 'url', '12 hours', version_column => 'revision', order_column => 'place');
select mend.set_budget('pages', 20, '1 hour');
insert into leases (name, task_id, token)
select 'page ' || (payload ->> 'name'), task_id, token
from mend.next_items(mend.start_run('pages', 'production', item_cost => 1), 8);
select mend.heartbeat(task_id, token, '1 day') from leases where name like 'page %';
select mend.complete(task_id, token, cost => 2) from leases where name like 'page %done';
select mend.fail(task_id, token, 'HTTP 503') from leases where name like 'page %failed';
select mend.fail(task_id, token, 'HTTP 404') from leases where name in ('page dead', 'page wontfix');
select mend.resolve(array[task_id], status => 'wontfix') from leases where name = 'page wontfix';
select mend.add_count(run_id, 'words', 40) from mend.run_stats where job = 'pages';
select mend.log_run_stats('feeds', mend.now() - interval '1 hour', mend.now(), 'success', counters => '{"feeds": 3}');

select mend.grant_access('acme_viewer', 'viewer', org => 'acme');
select mend.trust_gateway('gateway');
create view our_dead_letters as select task_id, queue, message from mend.dead_letters;
create view our_health as select * from mend.health();

-- Polls look for stalls only once a minute, so this backlog has to be there before the first.
\if :since_0_2
select mend.create_queue('unserved');
select mend.enqueue('unserved', key => 'forgotten', run_at => mend.now() - interval '2 days');
\endif

select * from mend.poll();

\if :since_0_2
\ir fill_0_2.sql
\endif
\if :since_0_3
\ir fill_0_3.sql
\endif

update jobs set status = 'failed', error = 'connection reset' where id < 3;
