-- The fast paths check access with mend._surely_may_work and not mend._scopes. They must come to the same answer.
begin;
select no_plan();
\ir tenants.psql

select test.bystander(), test.login('everywhere', 'worker'), test.login('viewer', 'viewer');
select test.login('acme', 'worker', 'acme'), test.login('north', 'worker', 'acme', 'north');
create role heir;
create role acme_heir;
create role aloof noinherit;
grant everywhere to heir, aloof;
grant acme to acme_heir;
grant usage on schema mend to aloof;
grant execute on all routines in schema mend to aloof;
create role lapsed;
create role dropped;
select mend.grant_access('lapsed', 'worker', expires_at => mend.now() + '1 s'), test.advance('1 s');
select mend.grant_access('dropped', 'worker');
drop owned by dropped;
drop role dropped;

create table place (queue text, org text, site text);
insert into place values ('all', null, null), ('acme', 'acme', null), ('north', 'acme', 'north');
select mend.create_queue(queue, org, site), mend.enqueue(queue, key => queue) from place;
select test.claim(queue), mend.enqueue(queue) from place;

create function pg_temp.allowed(login text, statement text) returns text[] language sql as $$
    select array(
        select p.queue from place as p
        where test.code(login, format(statement, p.queue, test.id(p.queue), test.token(test.id(p.queue)))) = 'ok'
        order by p.queue
    );
$$;

select is(pg_temp.allowed(caller.login, statement), caller.may_work::text[], caller.login || ': ' || statement)
from (
    values
    ('everywhere', '{acme,all,north}'),
    ('heir', '{acme,all,north}'),
    ('acme', '{acme,north}'),
    ('acme_heir', '{acme,north}'),
    ('north', '{north}'),
    ('globex_admin', '{}'),
    ('viewer', '{}'),
    ('aloof', '{}'),
    ('lapsed', '{}'),
    ('bystander', '{}')
) as caller (login, may_work)
cross join unnest(array[
    'select mend.enqueue(%L)',
    'select 1 / count(*) from mend.claim(%L)',
    'select mend.complete(%2$s, %3$s)',
    'select mend.fail(%2$s, %3$s, ''boom'')'
]) as statement;

select * from finish();
rollback;
