begin;
select no_plan();
\ir tenants.psql

create schema app authorization acme_admin;
grant usage on schema app to public;
select test.act('acme_admin', $$
    -- Immutable, so that even planning it would run it.
    create function app.mine() returns boolean language plpgsql immutable
    as 'begin assert session_user = ''acme_admin'', ''run by another''; return true; end';
    create table app.jobs (id integer primary key, status text, failed_at timestamptz);
    grant select on app.jobs to public;
    insert into app.jobs values (1, 'failed', mend.now() - interval '1 min');
$$);

select lives_ok(
    $$select mend.watch(
        'jobs', 'app.jobs', failed_when => 'app.mine() and status = ''failed''', failed_since => 'failed_at',
        done_when => 'status = ''done''', retry_set => 'status = app.mine()', run_as => 'acme_admin', org => 'acme')$$,
    'a member of the role can set an expression, without running it'
);
select test.act('acme_admin', $$insert into app.jobs values (2, 'failed', mend.now())$$);
select is(test.poll(), '{}', 'another login''s poll does not run it');
select lives_ok(
    $$select * from mend.health(), mend.metrics(), mend.watch('jobs', 'app.jobs', title_from => 'id')$$,
    'and neither does health, or watch again'
);

select test.act('acme_admin', 'select mend.poll()');
select is(array(select key from mend.tasks), '{2}', 'its own first poll takes in only what failed after watch');

select test.login('other_admin', 'admin', 'acme');
select is(test.code('other_admin', format($$select mend.watch('jobs', 'app.jobs', %s)$$, change)), '42501', change)
from unnest(array[$$error_from => 'status'$$, $$run_as => 'other_admin'$$]) as change;

revoke update on app.jobs from acme_admin;
select alike(
    test.answer('acme_admin', 'select action from mend.poll()'), 'drifted: jobs: retry_set: permission denied%',
    'a lost right is named'
);

select * from finish();
rollback;
