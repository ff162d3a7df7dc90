-- The health check `privileges`, and repair_privileges.
begin;
select no_plan();

create role visitor;
create role signed_in;
create role service;
create role analyst;
create role gateway;
select mend.trust_gateway('gateway', '{signed_in}'), mend.grant_access('service', 'worker');

create function pg_temp.problem() returns text language sql as $$
    select detail from mend.health() where name = 'privileges' and not ok;
$$;
create function pg_temp.named_and_mended(fault text, named text) returns setof text language plpgsql as $$
begin
    execute fault;
    return next alike(pg_temp.problem(), '%' || named || '%. Call mend.repair_privileges().', named);
    perform mend.repair_privileges();
    return next is(pg_temp.problem(), null, 'and repaired');
end;
$$;

grant usage on schema mend to analyst;
grant select on all tables in schema mend to analyst;
grant select on all sequences in schema mend to analyst;
grant execute on function mend.summary to analyst with grant option;
alter default privileges for role mend_owner in schema mend grant select on tables to analyst;
select is(pg_temp.problem(), null, 'grants that only read are no fault');
select is(mend.repair_privileges(), 0, 'and leave nothing to mend');

select pg_temp.named_and_mended(fault, named)
from (
    values
    ('grant insert on mend._grant to service', 'service should not have INSERT on table mend._grant'),
    ('grant update (rank) on mend._grant to analyst', 'analyst should not have UPDATE (rank) on table mend._grant'),
    ('grant usage on sequence mend._token to visitor', 'visitor should not have USAGE on sequence mend._token'),
    ('grant create on schema mend to service', 'service should not have CREATE on schema mend'),
    ('grant select on mend.tasks to public', 'PUBLIC should not have SELECT on table mend.tasks'),
    ('grant execute on function mend._upsert to signed_in', 'signed_in should not have EXECUTE on routine mend._ups'),
    ('set role analyst; grant execute on function mend.summary to public; reset role', 'PUBLIC should not have EXEC'),
    (
        'alter default privileges for role mend_owner in schema mend grant delete on tables to visitor',
        'visitor should not have DELETE on future tables'
    ),
    ('revoke execute on function mend.claim from service', 'service lacks EXECUTE on routine mend.claim'),
    ('revoke usage on schema mend from signed_in', 'signed_in lacks USAGE on schema mend')
) as faults (fault, named);

-- What Supabase suggests for a schema that its API exposes.
select pg_temp.named_and_mended($$
    grant usage on schema mend to visitor, signed_in, service;
    grant all on all tables in schema mend to visitor, signed_in, service;
    grant all on all routines in schema mend to visitor, signed_in, service;
    grant all on all sequences in schema mend to visitor, signed_in, service;
    alter default privileges for role mend_owner in schema mend grant all on routines to visitor, signed_in, service
$$, 'visitor should not have % more');
select is(
    array(
        select r from unnest('{visitor,signed_in,service}'::text[]) as r
        where has_function_privilege(r, 'mend._upsert'::regproc, 'execute')
    ),
    '{service}', 'only a role with a grant of its own keeps the functions that are not for gateways'
);
select ok(not has_table_privilege('service', 'mend._grant', 'insert, update, delete'), 'and it cannot write');
select ok(
    has_table_privilege('analyst', 'mend._task', 'select')
    and has_function_privilege('analyst', 'mend.summary'::regproc, 'execute'),
    'the harmless grants are still there'
);

select mend.grant_access('analyst', 'viewer', org => 'acme');
set role analyst;
select array(select name from mend.health()) as checks \gset
reset role;
select is(:'checks'::text[] && '{privileges}', false, 'a tenant is not told about other roles');

select * from finish();
rollback;
