-- The trial of a watched table that no worker polls.
-- noqa: disable=RF05
begin;
select no_plan();

create type mood as enum ('queued', 'gave up', 'done');
create table "Odd Jobs" (
    tenant text, "Job No" integer, "Sta""te" mood, notes jsonb, tags text[], run_at timestamptz, local_at timestamp,
    worker text, code char(4), ratio double precision, raw bytea, updated_at timestamptz, primary key (tenant, "Job No")
);
create function touch() returns trigger language plpgsql as $$ begin new.updated_at := mend.now(); return new; end; $$;
create trigger touch before insert or update on "Odd Jobs" for each row execute function touch();
create function pg_temp.register() returns void language sql as $$
    select mend.watch(
        'odd', '"Odd Jobs"', failed_when => $w$"Sta""te" = 'gave up'$w$, done_when => $w$"Sta""te" = 'done'$w$,
        failed_since => 'updated_at', org_from => 'tenant',
        retry_set => $w$"Sta""te" = 'queued', notes['again'] = '1', tags = tags || 'a, b = c'::text, run_at = now(),
            (local_at, worker) = (null, 'nobody'), code = 'x', ratio = 0, raw = null -- once more$w$
    );
$$;
create view queued as select "Job No" as id from "Odd Jobs" where "Sta""te" = 'queued' order by 1;
create view as_text as
select row(tenant, "Job No", "Sta""te", notes, tags, run_at, local_at, worker, code, ratio, raw)::text from "Odd Jobs";
select pg_temp.register(), mend.set_policy('odd', jitter => 0);

set local timezone = 'Asia/Kathmandu';
set local datestyle = 'SQL, DMY';
insert into "Odd Jobs" values
(
    'it''s', 1, 'gave up', '{"a": [1.10, null]}', '{"x,y",NULL,""}', '2029-03-04 05:06:07.123456+00', 'infinity', '',
    'ab', 0.1::float8 + 0.2::float8, '\x00ff'
),
('100%s', 2, 'gave up', null, null, null, null, null, null, null, null);
create table before as select * from as_text;
select test.poll();
select is(test.poll('2 min'), '{"requeued": 2}', 'rows are requeued on trial');

select test.poll('59 min');
select is(test.alerts(), '{}', 'which for an hour troubles nobody');
insert into "Odd Jobs" values ('other', 3, 'gave up');
select test.poll('1 min'), test.poll('1 min');
select is(test.alerts(), '{stalled}', 'then a person is told');
select alike((test.pages())[1], '%No worker has taken a requeued row%redrive or register%(for 1 h)%', 'what to do');
select alike((select detail from mend.health() where name = 'stalled' and not ok), 'odd: No worker%', 'health fails');
select test.poll('10 min');
select results_eq('select * from queued', 'values (1), (2)', 'further rows wait');
select isnt_empty(
    $$ select from mend.explain(test.id('["other", "3"]')) where detail ~ '^trial: no worker' $$, 'as explain says'
);
select is((select kind || ' ' || tasks from mend.holds('odd')), 'trial 1', 'and holds');

select test.poll('34 hours 48 min');
select results_eq('select * from queued', 'values (1), (2)', 'nothing is set back early');
select test.poll('1 min');
select set_eq($$ select * from as_text where "row" !~ 'other' $$, 'table before', 'after 36 hours all is as it was');
select test.poll('1 min'), test.poll('2 hours');
select results_eq(
    $$ select d.reason, d.message, t.failures from mend.dead_letters d join mend.tasks t using (task_id)
    where d.queue = 'odd' and d.org <> 'other' $$,
    $$ select 'not_taken', 'no worker took the requeued row, so it was set back as it was', 2
    from generate_series(1, 2) $$,
    'the tasks are dead letters that say why, and their rows are no new failures'
);
select is_empty('select from mend._trial_row', 'nothing is left on trial');

insert into "Odd Jobs" values ('other', 4, 'gave up');
select test.poll(), test.poll('10 min');
select is_empty('table queued', 'the hold outlasts the rows that caused it');
select mend.redrive(array[test.id('["100%s", "2"]')]);
select test.poll();
select results_eq('select * from queued', 'values (2), (3), (4)', 'until a redrive');
select test.poll('1 min');
select ok((select ok from mend.health() where name = 'stalled'), 'which ends the stall');

select test.poll('1 hour');
select ok((select not ok from mend.health() where name = 'stalled'), 'the trial goes on');
select pg_temp.register();
select test.poll();
select is_empty('table queued', 'registering again sets its rows back at once');
insert into "Odd Jobs" values ('other', 5, 'gave up');
select test.poll(), test.poll('2 min');
select results_eq('select * from queued', 'values (5)', 'and lifts the hold');

insert into "Odd Jobs" values ('other', 6, 'gave up');
select test.poll('40 hours'), test.poll('10 min');
select is_empty('table queued', 'a poller that was down for the whole trial sets back and holds too');

select * from finish();
rollback;
