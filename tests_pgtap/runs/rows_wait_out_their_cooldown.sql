-- Which rows a run gets.
begin;
select no_plan();

select test.stories(4), mend.start_run('stories');
select results_eq(
    $$ select key, payload ->> 'id', attempt from mend.next_items(test.run(), 1) $$,
    $$ values ('1', '1', 1) $$, 'an item carries its row'
);
select mend.start_run('stories');
select is(test.items(), '{2,3,4}', 'an overlapping run gets the others');
select test.fail('1'), test.complete('2'), test.complete('3');
update stories set summary = 'done' where id = 2;

insert into stories (id) values (5);
select mend.start_run('stories');
select is(test.items(), '{5}', 'the next run gets only what is new');
select test.complete('5'), test.advance('11:59:59');
delete from stories where id = 5;
select mend.start_run('stories');
select is(test.items(), '{}', 'failed, completed and crashed rows all wait');

insert into stories (id) values (6);
select test.advance('1 s'), mend.start_run('stories');
select is(
    test.items(2) || test.items(2) || test.items(2), '{6,1,4,3}',
    'after 12 hours: new rows, then retries, then cooled-down rows'
);

select mend.create_sweep(
    'stories', 'unsummarized', max_attempts => 2, cooldown => '1 hour', version_column => 'version'
);
select test.fail('6'), test.fail('3'), test.complete('4'), test.fail('1');
select is(test.state('1'), 'dead', 'after max_attempts a row is a dead letter');
update stories set summary = 'done' where id in (3, 4);
select mend.start_run('stories'), test.items();
select results_eq(
    $$ select state, note from test.task('3') $$,
    $$ values ('cancelled', 'Its row left the source.') $$, 'a row that leaves closes its task'
);

select * from finish();
rollback;
