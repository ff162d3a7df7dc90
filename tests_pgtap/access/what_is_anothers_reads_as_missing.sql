-- Globex gets the same answers whether acme's work exists or not.
begin;
select no_plan();
\ir tenants.psql

select test.queue('shared');
select mend.set_breaker('shared', name => 'api', failures => 1);
select test.bury('shared', 'g', org => 'globex');

create table questions (statement text);
insert into questions values
('select * from mend.summary()'),
($$select * from mend.summary('shared')$$),
($$select * from mend.summary('mend.alerts')$$),
('select mend.metrics()'),
('select mend.status()'),
($$select mend.status('shared')$$),
('select * from mend.health()'),
('select * from mend.poll()'),
('select * from mend.failure_counts()'),
('select * from mend.causes()'),
('select * from mend.advise()'),
('select kind, title, body from mend.claim_alerts()'),
($$select key from mend.claim('shared', 100)$$),
($$select mend.redrive(queue => 'shared', dry_run => true)$$),
($$select mend.report_success('shared', 'secret', 'globex')$$),
($$select mend.has_queue_access('orders')$$),
($$select mend.drop_queue('spare')$$);
insert into questions select format('select count(*) from mend.%I', name) from test.relations where name <> '_route';

select test.advance('20 minutes');
create table before as select statement, test.answer('globex_admin', statement) as answer from questions;

-- Acme's work is overdue, tripping its partition of the breaker, and in need of a poller.
select test.advance('-20 minutes');
\ir acme_at_work.psql
\ir calls.psql
select
    mend.report_failure('shared', 'secret', 'boom', class => 'auth', org => 'acme'),
    mend.report_failure('shared', 'secret retry', 'boom', class => 'rate_limited', org => 'acme'),
    test.bury('shared', 'secret too', org => 'acme'),
    mend.set_policy('shared', org => 'acme', max_attempts => 2),
    mend.pause('shared', 'secret', 'acme', 'south'),
    test.advance('20 minutes');
select test.act('acme_admin', $$select mend._check_in('poll')$$);

select is_empty(
    $$select * from before where answer ~ '^(42501|MN00\d|22023) '$$, 'globex may ask all of these'
);
select is(test.answer('globex_admin', statement), answer, 'acme''s work changes nothing in: ' || statement)
from before;

-- The same calls about ids and names that nobody has. The ids are close to real ones, since a hint names the nearest.
create function test.about_nothing(statement text) returns text
language sql as $$
    select regexp_replace(
        test.fill(statement, jsonb_build_object(
            'live', (select max(task_id) + 100 from mend._task), 'dead', (select max(task_id) + 101 from mend._task),
            'token', 901, 'incident', (select max(incident_id) + 100 from mend._incident),
            'redrive', (select max(redrive_id) + 100 from mend._redrive),
            'run', (select max(run_id) + 100 from mend._run)
        )),
        '''(orders|spare|jobs|stories|payments)''', '''no \1''');
$$;

create function test.blur(answer text) returns text
language sql as $$
    select regexp_replace(replace(answer, '''no ', ''''), '\m\d+\M', 'N', 'g');
$$;

select is_empty(
    $$select * from (
        select
            name,
            test.blur(test.answer('globex_admin', test.fill(statement))) as theirs,
            test.blur(test.answer('globex_admin', test.about_nothing(statement))) as missing
        from test.statements where outsider = 'MN002' or arguments like '%:token%'
    ) s where theirs is distinct from missing$$,
    'an id or name of acme''s gets the very error, or batch row, of one that does not exist'
);
select is(
    test.answer('globex_admin', $$select mend.channel('shared')$$), null,
    'a tenant gets no channel on a shared queue'
);

select * from finish();
rollback;
