-- Every public routine and view, tried as every kind of caller. The calls are listed in calls.psql.
begin;
select no_plan();
\ir tenants.psql
\ir acme_at_work.psql
\ir calls.psql

create role stranger;
select test.bystander(), test.login('root', 'admin'), test.login('south_admin', 'admin', 'acme', 'south');
select test.login('acme_' || r, r, 'acme') from unnest('{viewer,worker,operator}'::text[]) as r;
select test.login('north_operator', 'operator', 'acme', 'north'), test.login('expired', 'admin');
select mend.grant_access('expired', 'admin', expires_at => mend.now());

create table callers (login text, role text, is_outsider boolean);
insert into callers values
('stranger', null, false),
('bystander', 'anyone', false),
('expired', 'anyone', false),
('acme_viewer', 'viewer', false),
('acme_worker', 'worker', false),
('acme_operator', 'operator', false),
('north_operator', 'operator', false),
('acme_admin', 'admin', false),
('root', 'root', false),
('south_admin', 'admin', true),
('globex_admin', 'admin', true);

create function test.includes(granted_role text, needed text) returns boolean
language sql as $$
    select coalesce(array_position(roles, granted_role) >= array_position(roles, needed), false)
    from (values ('{anyone,viewer,worker,operator,admin,root,owner}'::text[])) as l (roles);
$$;

select set_eq(
    'select name from test.calls', 'select name from test.routines where is_public',
    'every public routine has a row in the matrix'
);
select is_empty(
    $$select name, c.role, r.comment from test.calls c join test.routines r using (name)
    where c.role <> case
        when r.comment ~ 'For the owner alone\.$' then 'owner'
        when r.comment ~ 'Role: [a-z]+, everywhere' then 'root'
        else coalesce(substring(r.comment from 'Role: (\w+)'), 'anyone')
    end$$,
    'the comment of each routine names the role that it takes'
);

create table tried as
select
    c.login,
    c.is_outsider,
    s.name,
    case
        when c.is_outsider then s.outsider
        when test.includes(c.role, s.role) then 'ok'
        else '42501'
    end as expected,
    -- Without pg_cron, a caller who passes the check is told to install it.
    case when s.name = 'schedule_cron' and t.code = 'MN003' then 'ok' else t.code end as code,
    t.answer,
    t.probed
from callers as c
cross join test.statements as s
cross join lateral test.try(
    c.login, test.fill(s.statement), probe => case when c.is_outsider then 'test.acme()' else 'null' end
) as t;

select is_empty(
    format('select name, expected, code, answer from tried where login = %L and code <> expected', login),
    login || ' may call what the matrix says, and nothing else'
) from callers;
select is_empty(
    $$select login, name from tried where is_outsider and code = 'ok' and probed <> (select test.acme())$$,
    'no call from another site or org changes anything'
);
select is_empty(
    $$select login, name, answer from tried where is_outsider and answer like '%secret%'$$,
    'or gives anything away'
);

-- Each view has a row of acme's to show, or the check that a viewer sees one fails.
create table views as
select name, case name when 'grants' then 'admin' else 'viewer' end as role from test.relations where is_view;

create table seen as
select
    c.login,
    v.name,
    case
        when c.role is null then '42501'
        else (not c.is_outsider and test.includes(c.role, v.role))::text
    end as expected,
    case t.code when 'ok' then t.answer else t.code end as answer
from callers as c
cross join views as v
cross join lateral test.try(c.login, format(
    $$select exists (select from mend.%I v where org = 'acme' and v::text not like '%%south%%')$$, v.name
)) as t;

select is_empty(
    format('select name, expected, answer from seen where login = %L and answer <> expected', login),
    login || ' sees acme''s rows in every view or in none, as the role allows'
) from callers;

select * from finish();
rollback;
