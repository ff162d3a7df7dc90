begin;
select no_plan();

create function pg_temp.start(name text, is_attached boolean, n integer default 2) returns void
language plpgsql as $$
begin
    execute format('create table %I (id integer primary key, status text, worker text, size integer)', name);
    if is_attached then
        perform mend.attach(name, name::regclass);
    else
        perform mend.watch(
            name, name::regclass, failed_when => $w$status = 'failed'$w$, done_when => $w$status = 'completed'$w$,
            retry_set => $w$status = 'pending'$w$);
    end if;
    execute format($w$insert into %I select generate_series(1, %s), 'failed', null, 7$w$, name, n);
end;
$$;

create table cases as
select
    c.name || case when a.is_attached then '_attached' else '_watched' end as queue, c.change, c.is_taken, a.is_attached
from (
    values
    ('claimed', $$update %I set worker = '' where id = 1$$, true),
    ('done', $$update %I set status = 'completed' where id = 1$$, true),
    ('failed', $$update %I set status = 'failed' where id = 1$$, true),
    ('deleted', 'delete from %I where id = 1', true),
    ('claimed_then_migrated', $$update %1$I set worker = 'w' where id = 1; alter table %1$I drop size$$, true),
    ('untouched', 'select from %I', false),
    ('rewritten', 'update %I set size = size', false),
    ('another_row', $$insert into %I values (3, 'completed')$$, false),
    ('column_added', 'alter table %I add priority integer default 5', false),
    ('column_dropped', 'alter table %I drop size', false),
    ('column_retyped', 'alter table %I alter size type numeric(5, 2)', false)
) as c (name, change, is_taken)
cross join (values (true), (false)) as a (is_attached);

select pg_temp.start(queue, is_attached) from cases;
select test.poll();
select is(test.poll('3 min'), '{"requeued": 44}', 'each table has two rows on trial');
do $$
declare
    statement text;
begin
    for statement in select format(change, queue) from cases loop
        execute statement;
    end loop;
end;
$$;
select test.poll(), test.poll('1 hour'), test.poll('1 min');
select set_eq(
    $$ select payload ->> 'queue' from mend.tasks where payload ->> 'cause' = 'trial' $$,
    'select queue from cases where not is_taken', 'a change or a deletion ends the trial, and a migration does not'
);
select test.poll('36 hours');
select set_eq(
    $$ select queue from mend.dead_letters where reason = 'not_taken' and key = '2' $$,
    'select queue from cases where not is_taken', 'so only the other tables have rows set back'
);
select is_empty('select from mend._trial_row', 'and no row is left on trial');

insert into claimed_watched values (9, 'failed');
select test.poll(), test.poll('3 min'), test.poll('40 hours');
select is((select status from claimed_watched where id = 9), 'pending', 'a trial ends for good');

select pg_temp.start('many', true, 2000);
select test.poll('3 min');
update many set status = 'completed' where id = 1234;
select test.poll();
select is_empty('select from mend._trial_row', 'one success among more rows than a poll samples ends it too');

create table que_jobs (
    id bigint primary key, job_class text, args jsonb, run_at timestamptz, error_count integer,
    last_error_message text, last_error_backtrace text, finished_at timestamptz, expired_at timestamptz
);
set local client_min_messages = warning;
select mend.watch('que', 'que_jobs');
insert into que_jobs (id, job_class, args, error_count, expired_at) values (1, 'SendMail', '[]', 15, mend.now());
select test.poll(), test.poll('3 min'), test.poll('40 hours');
select results_eq(
    'select expired_at from que_jobs', 'values (null::timestamptz)', 'a library''s table needs no trial'
);

select * from finish();
rollback;
