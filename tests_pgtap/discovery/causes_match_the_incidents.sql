-- What scan says of the failed rows is what watch then makes of them.
begin;
select no_plan();

create table jobs (id int primary key, kind text, status text default 'pending', error text, failed_at timestamptz);
insert into jobs
select
    n, case when n = 1 then 'sms' else 'mail' end, 'failed',
    case when n <= 4 then 'HTTP 503 from https://bob:hunter2@example.com/' || n else 'HTTP 422: no such mailbox' end,
    mend.now() - n * interval '1 hour'
from generate_series(1, 6) as n;

create table scanned as
select c.* from mend.scan('jobs', runnable_when => $$status = 'pending'$$) as s
cross join jsonb_to_recordset(s.causes) as c (
    fingerprint text, kind text, class text, rows bigint, age text, example text, plan text
);
select results_eq(
    'select kind, class, rows, age, plan from scanned',
    $$values
    ('mail', 'transient', 3::bigint, '2 h to 4 h', 'retry in 2 min, 4 min, then incident'),
    ('mail', 'permanent', 2, '5 h to 6 h', 'straight to an incident'),
    ('sms', 'transient', 1, '1 h', 'retry in 2 min, 4 min, then incident')$$,
    'rows are grouped by cause and kind'
);
select results_eq(
    $$select failed_rows, grouped_rows, causes #>> '{0,example}' from mend.scan('jobs', 1)$$,
    $$values (6::bigint, 1::bigint, 'HTTP 503 from https://bob:***@example.com/1')$$,
    'a limit keeps the newest, and an example is masked'
);
select throws_ok($$select mend.scan(max_rows => 0)$$, '22023', null, 'a limit must leave something');

select lives_ok(replace(statement, ');', ', backfill => true);')) from mend.scan();
select test.poll();
select bag_eq(
    'select fingerprint, step, tasks from mend.incidents', 'select fingerprint, kind, rows from scanned',
    'each cause becomes one incident'
);

insert into jobs select n, 'mail', 'failed', repeat('long ', 4000) from generate_series(7, 100) as n;
select cmp_ok(grouped_rows, '<', failed_rows, 'long errors leave room for fewer rows') from mend.scan('jobs', 100);

select * from finish();
rollback;
