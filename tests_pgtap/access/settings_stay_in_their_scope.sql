-- A tenant configures its own part of a shared queue, and links nothing to what is not its own.
begin;
select no_plan();
\ir tenants.psql

select test.queue('shared'), test.login('north_admin', 'admin', 'acme', 'north');
select test.act(
    'acme_admin', $$select mend.create_queue(q, 'acme') from unnest('{acme,acme undo}'::text[]) q$$
);
select test.act('globex_admin', $$select mend.create_queue('globex', 'globex')$$);

select is(test.code(login, 'select mend.' || statement), code, behaviour)
from (
    values
    (
        'acme_admin', $$set_policy('shared', max_attempts => 1)$$, '42501',
        'a tenant cannot set policy for everyone'
    ),
    ('acme_admin', $$set_policy('shared', org => 'globex')$$, '42501', 'or for another org'),
    ('acme_admin', $$set_policy('shared', site => 'north')$$, '42501', 'or for a site of every org'),
    ('north_admin', $$set_policy('acme')$$, '42501', 'a site cannot set policy for its org'),
    ('north_admin', $$set_policy('acme', site => 'north')$$, 'ok', 'but can for itself'),
    ('acme_admin', $$pause('shared')$$, '42501', 'a tenant cannot pause everyone'),
    ('acme_admin', $$create_queue('shared', lease => '1 ms')$$, '42501', 'or change a shared queue'),
    ('acme_admin', $$drop_queue('shared')$$, '42501', 'or drop it'),
    ('acme_admin', $$create_queue('new')$$, '42501', 'or make one'),
    ('acme_admin', $$enqueue('shared', org => 'globex')$$, '42501', 'or enqueue for another org'),
    ('acme_admin', $$set_recovery('acme', 'acme undo')$$, 'ok', 'recovery can go to a queue of its own'),
    ('acme_admin', $$set_recovery('acme', 'globex')$$, 'MN002', 'not to another org''s'),
    ('acme_admin', $$set_recovery('acme', 'shared')$$, '42501', 'nor to a shared one'),
    (
        'acme_admin', $$set_compensation('acme', 's', 'globex')$$, 'MN002',
        'undo cannot go to another org''s queue'
    ),
    ('acme_admin', $$set_compensation('acme', 's', 'shared')$$, '42501', 'nor to a shared one'),
    (
        'acme_admin', $$set_compensation('shared', 's', 'acme undo')$$, '42501',
        'nor take everyone''s to its own'
    ),
    (
        'postgres', $$set_recovery('shared', 'acme')$$, '22023',
        'nobody can send one org''s tasks to another''s queue'
    )
) as t (login, statement, code, behaviour);

select test.act('acme_admin', $$
    select mend.set_policy('shared', org => 'acme', max_attempts => 1);
    select mend.set_rule('shared', 'cards', 'declined', 'card', org => 'acme');
$$);
select is(
    (mend.report_failure('shared', 'a', 'card', org => 'acme')).state, 'dead',
    'a tenant''s policy binds its tasks'
);
select is(
    (mend.report_failure('shared', 'g', 'card', org => 'globex')).state, 'waiting', 'and nobody else''s'
);
select is(
    array(select class from mend.failures order by org), '{declined,unknown}', 'the same holds for its rules'
);
select is(
    test.answer('globex_admin', 'select kind, org from mend.settings'), 'policy',
    'another tenant sees only the settings made for everyone'
);

select mend.set_escalation('shared', org => o, site => s)
from unnest('{NULL,acme,globex}'::text[]) as o cross join unnest('{NULL,north,south}'::text[]) as s;
create view ladders with (security_invoker = true) as
select concat(org, '/', site) collate "C" as scope from mend.settings where kind = 'escalation';
grant select on ladders to public;
select is(
    test.answer('acme_admin', 'select * from ladders order by 1'),
    '/ /north /south acme/ acme/north acme/south',
    'an org sees each setting that can apply to it'
);
select is(
    test.answer('north_admin', 'select * from ladders order by 1'), '/ /north acme/ acme/north',
    'and so does a site'
);

select mend.enqueue('shared', key => 'batch', org => 'acme'), test.claim('shared');
select is(
    test.answer('acme_admin', $$select class from mend.fail_many(
        array[test.id('batch')], array[test.token(test.id('batch'))], '{boom}', class => 'declined')$$),
    'declined', 'a batch can name the tenant''s own class'
);

select mend.set_breaker('globex', name => 'api'), mend.set_breaker('shared', name => 'api');
select test.act('acme_admin', $$
    select mend.set_breaker('acme', name => 'api', failures => 1);
    select mend.report_failure('acme', 'k', 'connection refused');
$$);
select results_eq(
    'select org, state from mend.breakers order by org', $$values ('acme', 'open'), (null, 'closed')$$,
    'a tenant that names a shared breaker gets one of its own'
);
select is(
    test.code('globex_admin', $$select mend.set_breaker('globex', failures => 1)$$), '42501',
    'a tenant behind a shared breaker cannot tune it'
);
select is(
    test.code('globex_admin', $$select mend.force_breaker('api', 'open')$$), '42501',
    'or force it for everyone'
);
select test.act('globex_admin', $$select mend.force_breaker('api', 'open', 'globex')$$);
select mend.enqueue('shared', key => o, org => o) from unnest('{globex,initech}'::text[]) as o;
select is(test.claim('shared'), '{initech}', 'forcing its own partition holds only its own work');

select * from finish();
rollback;
