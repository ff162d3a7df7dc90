-- Nobody gains a right through pg_mend: a table, view or handler is served by its registrant's login.
begin;
select no_plan();
\ir tenants.psql

select test.login('pool', 'worker'), test.login('acme_worker', 'worker', 'acme');
create table ran_as (login name);
grant all on ran_as to public;
create schema app authorization acme_admin;
grant usage on schema app to public;

select test.act('acme_admin', $$
    create function app.note() returns boolean language sql
    as 'insert into public.ran_as values (session_user) returning true';
    create function app.on_update() returns trigger language plpgsql as 'begin perform app.note(); return new; end;';
    create function app.handle(payload jsonb) returns boolean language sql as 'select app.note()';

    create table app.jobs (id integer primary key, status text);
    create trigger noted before update on app.jobs for each row execute function app.on_update();
    select mend.attach('jobs', 'app.jobs', org => 'acme');
    insert into app.jobs values (1, 'failed');

    create view app.todo as select id from app.jobs where app.note();
    grant select on app.todo to public;
    select mend.create_sweep('todo', 'app.todo', org => 'acme');
    select mend.create_queue('handled', 'acme', handler => 'app.handle');
$$);
select test.advance('1 hour');

select is(test.poll(), '{"no_poller: acme_admin": 1}', 'a superuser''s poll names the login that is missing');
select test.act('mend_owner', 'select mend.poll()'), test.act('pool', 'select mend.poll()');
select test.act('postgres', 'set local role acme_admin; select mend.poll()');
select test.act('acme_admin', 'select mend.enqueue(''handled'')');
select test.act('postgres', 'call mend.work()');
select is(
    test.code('postgres', $$call mend.work('handled')$$), '42501',
    'a superuser cannot work a tenant''s handler'
);
select is_empty('select * from ran_as', 'no other login runs a trigger or handler, even after SET ROLE');

select test.act('acme_admin', 'select mend.poll()');
select is(
    (select status from app.jobs) || ' ' || (select login from ran_as), 'pending acme_admin',
    'the registrant''s own poll requeues the row'
);

select is(test.code(login, $$select * from mend.next_items(mend.start_run('todo'))$$), code, behaviour)
from (
    values
    ('postgres', '42501', 'a tenant''s view is not read by a superuser'),
    ('mend_owner', '42501', 'or by the owner'),
    ('pool', '42501', 'or by a worker for all tenants'),
    ('acme_worker', 'ok', 'but by a worker of its own org')
) as t (login, code, behaviour);
revoke select on app.todo from public;
select is(
    test.code('acme_worker', $$select * from mend.next_items(mend.start_run('todo'))$$), '42501',
    'and then only with that worker''s rights'
);

select
    is(
        test.code('acme_admin', 'select mend.' || statement), '42501',
        'run_as takes membership in ' || statement
    )
from (
    values
    ($$attach('jobs', 'app.jobs', run_as => 'postgres')$$),
    ($$create_sweep('todo', 'app.todo', run_as => 'pool')$$),
    ($$create_queue('handled', run_as => 'mend_owner')$$),
    ($$set_steps('handled', '{s}', '{app.handle}', run_as => 'postgres')$$)
) as t (statement);

select mend.create_queue('theirs', 'acme', handler => 'jsonb_typeof');
select
    is(
        test.code('acme_admin', 'select mend.' || statement), '42501',
        'a run_as is not inherited by ' || statement
    )
from (
    values
    ($$create_queue('theirs', handler => 'app.handle')$$),
    ($$set_steps('theirs', '{s}', '{app.handle}')$$)
) as t (statement);

grant acme_worker to acme_admin;
select is(
    test.code('acme_admin', $$select mend.create_queue('handled', run_as => 'acme_worker')$$), 'ok',
    'a member of a role may name it'
);

select * from finish();
rollback;
