-- The audit view says who changed or did what, when and why, and nobody can rewrite it.
begin;
select no_plan();
\ir tenants.psql
\ir acme_at_work.psql
\ir calls.psql

select test.login('root', 'admin'), test.login('acme_viewer', 'viewer', 'acme'), test.advance('1 second');

select set_eq(
    $$select name from test.calls where role in ('operator', 'admin', 'root') and not is_audited$$,
    '{count_waiting,deliver_alerts,preview,routes}'::text[],
    'every call of an operator or admin is among those tried, unless it only reads or works'
);
select is_empty(
    $$select name, t.code, t.probed
    from test.statements s, test.try('root', test.fill(s.statement), probe => format(
    '(select concat_ws('' '', actor, login, reason) from mend.audit where action = %L and acted_at = mend.now())',
        regexp_replace(s.name, '^(redrive|acknowledge|cancel)_(tasks|incidents|many)$', '\1'))) t
    where s.is_audited and t.probed is distinct from 'root root why'$$,
    'each leaves one entry with who, when and why'
);
select is(
    (test.try(
        'acme_admin', 'select mend.unschedule_cron()',
        probe => $$(select actor from mend.audit where action = 'unschedule_cron')$$
    )).probed,
    'acme_admin', 'so does a change to the cron jobs'
);
select isnt(
    (test.try(
        'acme_admin', $$select mend._source_of('quiet', 'acme', null)$$,
        probe => $$exists (select from mend.queues where queue = 'quiet')
            and not exists (select from mend.audit where queue = 'quiet')$$
    )).probed,
    'true', 'no queue is made without an entry'
);

select is(
    test.answer('acme_viewer', $$select reason from mend.audit where action = 'cancel'$$), 'secret',
    'a viewer reads what was done to their org''s work'
);
select is(
    test.answer('acme_viewer', $$select count(*) from mend.audit where action = 'grant_access'$$), '0',
    'but not who was granted what'
);
select is(
    test.answer('acme_admin', $$select detail ->> 'principal' from mend.audit where action ~ '^grant' order by 1$$),
    'acme_admin acme_viewer', 'which their admin reads, for their org alone'
);

select is(test.code(login, statement), '42501', format('%s cannot %s', login, statement))
from unnest('{root,mend_owner}'::text[]) as login
cross join unnest(
    array['update mend._audit set reason = null', 'delete from mend._audit', 'truncate mend._audit']
) as statement;
select is(
    test.code('root', $$select mend._log('forged', null, null, null)$$), '42501',
    'an admin cannot add an entry directly'
);

select mend.drop_queue('spare');
select isnt_empty(
    $$select from mend.audit where queue = 'spare' and action = 'pause'$$, 'entries outlive their queue'
);

select * from finish();
rollback;
