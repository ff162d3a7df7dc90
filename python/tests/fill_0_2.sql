-- The part of fill.sql that needs release 0.2.0. First comes the work that a poll has to see.

-- A swept row whose task the next poll prunes.
create table files_to_scan as select 1 as id;
select mend.create_sweep('scanning', 'files_to_scan', cooldown => '0'), mend.set_retention('scanning', '0');
select mend.complete(task_id, token) from mend.next_items(mend.start_run('scanning'));

-- A watched table whose worker has taken a requeued row, with two dead letters whose rows have been deleted since.
create table letters (name text primary key, status text, error text, failed_at timestamptz default mend.now());
select mend.watch(
    'letters', 'letters', failed_when => $$status = 'failed'$$, done_when => $$status = 'sent'$$,
    error_from => 'error', failed_since => 'failed_at', retry_set => $$status = 'queued'$$
);
select mend.set_policy('letters', delay => '0');
insert into letters
values ('sent', 'failed', 'timed out'), ('gone', 'failed', 'HTTP 404'), ('reused', 'failed', 'HTTP 404');
select * from mend.poll();
update letters set status = 'sent' where status = 'queued';
delete from letters where status = 'failed';
select * from mend.poll();

-- A watched table with a failure from before the watch, and with rows that are waiting, put back and dead.
create table outbox (name text primary key, error text, gave_up_at timestamptz, sent_at timestamptz);
insert into outbox (name, error, gave_up_at) values ('old', 'timed out', mend.now() - interval '1 day');
select mend.watch(
    'outbox', 'outbox', failed_when => 'gave_up_at is not null', done_when => 'sent_at is not null',
    error_from => 'error', retry_set => 'gave_up_at = null'
);
select mend.set_policy('outbox', delay => '1 hour', jitter => 0);
select mend.set_policy('outbox', class => 'timeout', delay => '0');
select * from mend.poll();
insert into outbox (name, error, gave_up_at)
values ('waiting', 'connection reset', mend.now()), ('put back', 'timed out', mend.now()),
('dead', 'HTTP 404', mend.now());

-- Steps in doubt. The first has outlived its lease, so a poll makes a placeholder dead letter for it.
select mend.create_queue('payments'), mend.create_queue('refunds');
select mend.set_compensation('payments', 'charge', 'refunds');
select mend.enqueue('payments', key => 'unreported');
select mend.begin_step(task_id, token, 'charge') from mend.claim('payments', lease => '1 ms');
select mend.cancel(task_id) from mend.tasks where key = 'unreported';
select mend.enqueue('payments', key => 'reported late');
call take('payments', 'reported late');
select mend.begin_step(task_id, token, 'charge') from leases where name = 'reported late';
select mend.cancel(task_id) from leases where name = 'reported late';
select mend.set_policy('payments', max_attempts => 1);
select mend.enqueue('payments', key => 'unanswered');
call take('payments', 'unanswered');
select mend.begin_step(task_id, token, 'charge') from leases where name = 'unanswered';
select mend.fail(task_id, token, 'timed out') from leases where name = 'unanswered';

-- A step that was undone, and so has a new idempotency key for its next try.
select mend.enqueue('payments', key => 'refunded');
call take('payments', 'refunded');
create table keys_sent as select mend.idempotency_key(task_id, 'charge') as key from leases where name = 'refunded';
select mend.checkpoint(task_id, token, 'charge', '"C-4"') from leases where name = 'refunded';
select mend.fail(task_id, token, 'out of stock', class => 'permanent') from leases where name = 'refunded';
select mend.complete(task_id, token) from mend.claim('refunds');

-- Three tasks whose worker died, any of which may have killed it.
select mend.create_queue('thumbnails'), mend.set_policy('thumbnails', delay => '0');
select mend.enqueue('thumbnails', key => 'image-' || n) from generate_series(1, 3) as n;
select count(*) from mend.claim('thumbnails', 3, 'w-2', '1 ms');

-- Dead letters that are redriven without anyone asking.
select mend.create_queue('labels'), mend.set_auto_redrive('labels', every => '2 hours');
select mend.report_failure('labels', 'label-' || n, 'out of ink', class => 'permanent') from generate_series(1, 3) as n;

-- An incident whose page is delivered.
select mend.create_queue('paged'), mend.report_failure('paged', 'k', 'no toner', class => 'permanent');
select count(*) from mend.claim_alerts(digest_above => 1000) as a, unnest(a.task_ids, a.tokens) as l (task_id, token)
where
    case
        when a.title like '% in paged' then mend.complete(l.task_id, l.token)::text
        else mend.release(array[l.task_id], array[l.token])::text
    end is not null;

select pg_sleep(0.01);
select * from mend.poll();
select * from mend.poll();

-- No poll sees what follows.

-- A failure in the watched table, and one that an attached table's trigger has left to the poller.
insert into outbox (name, error, gave_up_at) values ('unseen', 'connection reset', mend.now());
create table uploads (name text primary key, status text not null, error text);
select mend.attach('uploads', 'uploads', key_column => 'name', error_column => 'error');
begin;
set local transaction_isolation = 'serializable';
insert into uploads (name, status, error) values ('pending', 'failed', 'timed out');
commit;

-- A task that sleeps, two that wait for a signal, and one whose signal has come before its wait.
select mend.create_queue('approvals');
select mend.enqueue('approvals', key => 'asleep');
select mend.sleep(task_id, token, 'cool off', '3 hours') from mend.claim('approvals');
select mend.enqueue('approvals', key => key) from unnest(array['approved', 'ignored']) as key;
select mend.wait_for(task_id, token, 'approval', '5 hours') from mend.claim('approvals', 2);
select mend.enqueue('approvals', key => 'early'), mend.signal('approvals', 'early', 'approval', '"by ann"');

-- A task that its worker keeps by heartbeats alone.
select mend.create_queue('videos'), mend.enqueue('videos', key => 'endless');
call take('videos', 'endless');
select mend.heartbeat(task_id, token, '2 days') from leases where name = 'endless';

-- Limits with tasks behind them: one has its slot for an org in use, one a step's, and one has used up its rate.
select mend.create_queue('renders'), mend.set_limit('renders', per => 'org', concurrency => 1);
select mend.enqueue('renders', key => 'render-' || n, org => 'acme') from generate_series(1, 3) as n;
call take('renders', 'render');
select count(*) from mend.claim('renders', 3);
select mend.create_queue('faxes'), mend.set_limit('faxes', step => 'dial', concurrency => 1);
select mend.enqueue('faxes', key => 'fax');
call take('faxes', 'fax');
select mend.begin_step(task_id, token, 'dial#2') from leases where name = 'fax';
select mend.create_queue('lookups'), mend.set_limit('lookups', rate => 2, period => '6 hours');
select mend.enqueue('lookups', key => 'lookup-' || n) from generate_series(1, 3) as n;
select mend.complete(task_id, token) from mend.claim('lookups', 3);

-- A breaker in a slow start. Its second round has succeeded, and two of those outcomes wait for the next claim.
select mend.create_queue('pushes'), mend.set_policy('pushes', delay => '0');
select mend.set_breaker('pushes', failures => 2, open_for => '1 ms');
select mend.report_failure('pushes', 'push-' || n, 'connection refused') from generate_series(1, 2) as n;
select mend.enqueue('pushes', key => 'push-' || n) from generate_series(3, 15) as n;
select pg_sleep(0.01);
select mend.complete(task_id, token) from mend.claim('pushes', 15);
select mend.complete(task_id, token) from mend.claim('pushes', 15);

-- A run that is part of the way through the rows whose cooldown is over.
create table feeds_to_read as
select n as id, mend.now() - n * interval '2 days' as read_at from generate_series(1, 3) as n;
select mend.create_sweep('reading', 'feeds_to_read', attempted_at_column => 'read_at');
select mend.complete(task_id, token) from mend.next_items(mend.start_run('reading'));

-- Dead letters that look like an outage.
select mend.create_queue('outage');
select count(mend.report_failure('outage', n::text, 'HTTP 503'))
from generate_series(1, 5) as n, generate_series(1, 3);

-- The cache of errors takes a random sample of them, so it needs many failures to be sure of a row.
select mend.create_queue('noise');
select count(mend.report_failure('noise', n::text, 'HTTP 503')) from generate_series(1, 500) as n;
select mend.drop_queue('noise', force => true);
