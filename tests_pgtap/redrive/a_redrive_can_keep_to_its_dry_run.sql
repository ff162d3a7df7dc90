-- redrive_tasks names what it takes, and `among` keeps it to what a person was asked about.
begin;
select no_plan();

select test.queue('q');
select test.bury('q', 'asked'), test.bury('q', 'resolved meanwhile');
create table asked as select * from mend.redrive_tasks(queue => 'q', dry_run => true);
select test.bury('q', 'died meanwhile'), mend.resolve(array[test.id('resolved meanwhile')]);
create table done as select r.* from asked as a, mend.redrive_tasks(queue => 'q', among => a.tasks) as r;

select is((select redrives from asked), '{}', 'a dry run starts nothing');
select is((select tasks from done), array[test.id('asked')], 'only what was asked about and is still dead');
select is((select redrives from done), array(select redrive_id from mend.redrives), 'with the id of its redrive');
select is((select tasks from mend.redrive_tasks(queue => 'q', among => '{}')), '{}', 'among none takes none');
select is(test.state('died meanwhile'), 'dead', 'the newcomer stays dead');

select * from finish();
rollback;
