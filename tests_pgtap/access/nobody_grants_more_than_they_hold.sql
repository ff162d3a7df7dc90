-- Grants follow role membership, end when they say, and never exceed the granter's own.
begin;
select no_plan();
\ir tenants.psql

create role ann;
create role unbound bypassrls;
select test.login('north_admin', 'admin', 'acme', 'north'), test.login('visitor', 'viewer', 'globex');
select mend.grant_access('visitor', 'admin', expires_at => mend.now() + '1 day');

select is(test.code(login, 'select mend.' || statement), code, behaviour)
from (
    values
    ('acme_admin', $$grant_access('ann', 'admin', 'acme')$$, 'ok', 'an admin grants within their org'),
    ('acme_admin', $$grant_access('ann', 'viewer')$$, '42501', 'not everywhere'),
    ('acme_admin', $$grant_access('ann', 'viewer', 'globex')$$, '42501', 'nor in another org'),
    ('acme_admin', $$grant_access('ann', 'viewer', site => 'north')$$, '42501', 'nor at a site of every org'),
    ('acme_admin', $$grant_access('ann', 'viewer', '')$$, '42501', 'an empty org is not everywhere'),
    ('acme_admin', $$grant_access('ann', 'king', 'acme')$$, '22023', 'an unknown role is refused'),
    ('acme_admin', $$revoke_access('nobody', 'king', 'acme')$$, '22023', 'also when revoking'),
    ('acme_admin', $$revoke_access('globex_admin')$$, '42501', 'an admin cannot revoke everywhere'),
    ('north_admin', $$grant_access('ann', 'viewer', 'acme')$$, '42501', 'a site cannot grant its org'),
    ('north_admin', $$grant_access('ann', 'viewer', 'acme', 'south')$$, '42501', 'or another site'),
    (
        'visitor', $$grant_access('ann', 'viewer', expires_at => mend.now() + '1 day')$$, 'ok',
        'access that ends is passed on'
    ),
    ('visitor', $$grant_access('ann', 'viewer')$$, '42501', 'but not for good'),
    (
        'visitor', $$grant_access('visitor', 'admin', expires_at => mend.now() + '2 days')$$, '42501',
        'or prolonged'
    ),
    (
        'visitor', $$grant_access('ann', 'viewer', 'globex')$$, '42501',
        'even beside a lesser role that does not end'
    ),
    ('visitor', $$trust_gateway('visitor')$$, '42501', 'or turned into a gateway'),
    (
        'acme_admin', $$grant_access('unbound', 'viewer', 'acme')$$, '22023',
        'a BYPASSRLS role cannot be limited to an org'
    ),
    ('postgres', $$grant_access('unbound', 'viewer', expires_at => now())$$, '22023', 'or to a time'),
    ('postgres', $$trust_gateway('ann', '{unbound}')$$, '22023', 'or serve a gateway''s users'),
    ('postgres', $$grant_access('unbound', 'worker')$$, 'ok', 'but it can be granted everywhere')
) as t (login, statement, code, behaviour);

select is(
    test.answer('north_admin', $$select mend.revoke_access('acme_admin', org => 'acme', site => 'north')$$),
    '0',
    'revoking at a site leaves a wider grant alone'
);
select is(
    test.answer('acme_admin', 'select principal from mend.grants order by 1'), 'acme_admin north_admin',
    'an admin sees the grants within their scope'
);

select test.advance('1 day');
select is(
    test.answer('visitor', $$select mend.has_org_access('acme')$$), 'false', 'a grant ends at its expiry'
);
select is(test.answer('visitor', $$select mend.has_org_access('globex')$$), 'true', 'and the others go on');

create role team in role acme_admin;
create role bob in role team;
create role cautious noinherit in role acme_admin;
grant usage on schema mend to cautious;
grant execute on function mend.has_org_access to cautious;
create view asked as select mend.has_org_access('acme', role => 'admin');
grant select on asked to public;
select is(test.answer('bob', 'select * from asked'), 'true', 'access is inherited through roles');
select is(test.answer('cautious', 'select * from asked'), 'false', 'but not by a role that does not inherit');
select is(
    test.answer('cautious', 'select * from asked', 'set local role acme_admin'), 'true',
    'until it sets the role'
);
select is(
    test.answer('postgres', $$select mend.has_org_access('globex')$$, 'set local role acme_admin'), 'false',
    'a superuser who sets a role has only that role''s access'
);
revoke team from bob;
select is(mend.has_org_access('acme', 'bob'), false, 'leaving the role ends it');

select mend.grant_access('ann', 'viewer', 'acme'), mend.grant_access('ann', 'viewer', 'globex');
select mend.revoke_access('ann', org => 'acme');
select is(
    test.code('ann', 'select * from mend.summary()'), 'ok', 'a role keeps its GRANTs while it has any grant'
);
select mend.revoke_access('ann');
select ok(
    not has_schema_privilege('ann', 'mend', 'usage'), 'and loses them with the last'
);
select lives_ok('drop role ann', 'so that nothing keeps it from being dropped');

select * from finish();
rollback;
