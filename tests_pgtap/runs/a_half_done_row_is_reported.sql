-- No way of ending a swept row's task repeats or forgets its steps in silence.
begin;
select no_plan();

select test.stories(0), test.queue('undo');
select mend.create_sweep('stories', 'unsummarized', version_column => 'version');
select mend.set_compensation('stories', 'charge', 'undo');

-- The keys that a new run gets, some time later.
create function next_run(later interval default '0') returns text[] language sql as $$
    select mend.finish_run(test.run()) where test.run() is not null;
    select test.advance(later);
    select test.items(run => mend.start_run('stories'));
$$;
-- Makes a row the only one of the source, and leases it with a step done.
create function half_do(id integer, step text default 'charge') returns void language sql as $$
    delete from stories;
    insert into stories (id) values (id);
    select next_run(), test.checkpoint(id::text, step);
$$;
create function edit() returns void language sql as $$
    update stories set version = version + 1;
$$;
-- The reason and message of a row's dead letter, if that is in an open incident.
create function report(id integer) returns text language sql as $$
    select d.reason || ': ' || d.message from mend.dead_letters as d
    inner join mend.incidents as i on d.incident_id = i.incident_id
    where d.key = id::text;
$$;

select half_do(1), test.begin_step('1', 'ship'), mend.finish_run(test.run(), interrupted => true), edit();
select is(next_run(), '{}', 'an edited row does not start afresh');
select is(
    report(1),
    $$row_changed: row '1' changed while it was half done: step charge is done, step ship may have happened$$,
    'it is reported'
);
select alike((test.pages())[1], $$%row '1' changed%step charge%$$, 'in a page that names the row and its steps');
select is(next_run('2 days') || (select failures::text from test.task('1')), '{1}', 'once');
select mend.redrive(array[test.id('1')]);
select is(next_run() || test.begin_step('1', 'charge'), '{1,skip}', 'a redrive goes on from its steps');
select test.checkpoint('1', 'ship'), test.complete('1');
select is(next_run('13 hours') || test.begin_step('1', 'charge'), '{1,run}', 'a success is redone after its cooldown');
select test.complete('1');

select half_do(2), mend.defer(test.id('2'), test.token(test.id('2')), '1 hour');
insert into stories (id) values (20);
select test.advance('2 hours');
select is(test.items(1, mend.start_run('stories')), '{20}', 'the new pass goes by a row');
select edit();
select is(test.items(), '{}', 'which is then edited, and is not resumed as a retry');
select alike(report(2), 'row_changed: %', 'but reported');
select test.complete('20'), mend.cancel(test.id('2'));
select is(test.work('undo') ->> 'key', '2', 'a cancel undoes it, and the undo knows its row');
select is(next_run('13 hours'), '{2,20}', 'then it starts afresh');
select test.complete('2'), test.complete('20');

select half_do(3), edit(), test.fail('3');
select is(next_run('13 hours') || test.begin_step('3', 'charge'), '{3,skip}', 'a step may change its own row');
update stories set summary = 'done';
select test.fail('3', class => 'permanent'), test.work('undo'), next_run();
select is(test.state('3'), 'cancelled', 'a row that leaves with all undone needs nobody');

select half_do(4);
update stories set summary = 'done';
select test.fail('4'), next_run(), next_run();
select is(report(4), $$row_left: row '4' left the source while it was half done: step charge is done$$, 'a row leaves');
select is((select failures from test.task('4')), 2, 'it is reported once');
select is(test.claim('undo'), '{}', 'and not undone');
update stories set summary = null;
select is(next_run('13 hours'), '{}', 'coming back does not start it afresh');
select mend.redrive(array[test.id('4')]);
select is(next_run() || test.begin_step('4', 'charge'), '{4,skip}', 'a redrive goes on');
update stories set summary = 'done';
select test.complete('4'), next_run();
select is(test.state('4'), 'succeeded', 'and a step may take its row out of the source');

select half_do(5, 'mail'), test.fail('5', class => 'permanent'), next_run();
select edit();
select is(next_run(), '{}', 'a dead row with a step that has no undo is edited');
select alike(report(5), 'row_changed: %step mail is done', 'and reported');
select is(
    (select i.fingerprint from mend.incidents as i where i.incident_id = (test.task('5')).incident_id),
    mend.fingerprint($$row 'another key' changed while it was half done: step mail is done$$),
    'in the incident that all such rows share'
);
select mend.resolve(array[test.id('5')], status => 'wontfix');
select is(next_run('13 hours'), '{}', 'wontfix keeps it out');
select edit();
select is(next_run(), '{5}', 'until the next edit, since a person has seen its steps');
select test.complete('5');

select half_do(6, 'mail'), mend.cancel(test.id('6'));
select is(next_run('13 hours'), '{}', 'a cancelled row does not repeat a step that has no undo');
select is(
    report(6), $$in_doubt: row '6' would start again, but its task was closed half done: step mail is done$$,
    'a placeholder reports it'
);
select edit();
select is(next_run('13 hours'), '{}', 'which outlasts an edit');
update stories set summary = 'done';
select mend.set_retention('stories', dead_letters => '1 day'), next_run(), test.poll('2 days');
select is(test.state('6'), 'dead', 'and the row''s leaving, and retention');
update stories set summary = null;
select mend.resolve(array[test.id('6')]);
select is(next_run('13 hours'), '{6}', 'once it is resolved the row starts afresh');
select test.complete('6');

select half_do(7), test.fail('7'), mend.resolve(array[test.id('7')]);
select is(next_run('13 hours'), '{}', 'a row resolved without a word of its steps');
select alike(report(7), 'in_doubt: %step charge is done', 'is reported too');
select mend.resolve(array[test.id('7')]);

select half_do(8, 'mail'), test.fail('8', class => 'permanent'), next_run(), test.poll('2 days');
select is(test.state('8'), 'wontfix', 'retention closes a dead letter');
update stories set summary = 'done';
select test.poll('40 days'), next_run(), next_run('40 days'), next_run('40 days');
select is(test.id('8'), null, 'and prunes it, while its row is away');
update stories set summary = null, version = 2;
select is(next_run(), '{}', 'the row comes back edited');
select alike(report(8), 'in_doubt: %step mail is done', 'and its steps are still known');
select mend.resolve(array[test.id('8')]);

insert into stories (id) values (9);
delete from stories where id = 8;
select next_run(), test.begin_step('9', 'charge');
create table old_lease as select test.id('9') as task_id, test.token(test.id('9')) as token;
select mend.cancel(test.id('9'));
select is(next_run('13 hours'), '{}', 'a row waits while its closed task has a step in doubt');
select mend.report_step(task_id, token, 'charge') from old_lease;
select is(next_run('13 hours'), '{}', 'and while that is being undone');
select test.work('undo');
select is(next_run(), '{9}', 'and no longer');

-- Fails row 9 for good after a charge, whose undo writes to the row once the run is over.
create function charge_and_refund() returns void language sql as $$
    select test.checkpoint('9', 'charge'), test.fail('9', class => 'permanent'), mend.finish_run(test.run());
    select edit(), test.work('undo');
$$;
select charge_and_refund();
select is(next_run(), '{9}', 'a change during an undo gives a fresh start');
select charge_and_refund();
select is(next_run(), '{}', 'but not twice in a row');
select edit();
select is(next_run(), '{9}', 'a later edit does');
select test.complete('9');

select test.queue('fix'), mend.set_recovery('stories', 'fix');
select half_do(10), test.fail('10', class => 'permanent'), mend.finish_run(test.run()), edit(), test.work('fix');
select is(next_run() || test.begin_step('10', 'charge'), '{10,skip}', 'a recovery may mend the row');

select * from finish();
rollback;
