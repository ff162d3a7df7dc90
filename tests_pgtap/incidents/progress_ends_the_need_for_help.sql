-- A task that waited on its credentials, and whose retry gets further, no longer needs a person.
begin;
select no_plan();

select test.queue('q'), mend.set_escalation('q', '{first,second}', after => '2 hours');
select mend.enqueue('q', key => k) from unnest('{saves,defers,unstarted}'::text[]) as k;
select mend.fail(task_id, token, 'HTTP 401 from ' || key, error_type => key) from mend.claim('q', 3);
create table opened as select key, incident_id from mend.tasks where queue = 'q';
create function pg_temp.incident_of(task text) returns text language sql as $$
    select i.state from mend.incidents as i inner join opened as o using (incident_id) where o.key = task;
$$;

select test.advance('1 hour');
select test.claim('q');
select test.checkpoint('saves', 'sign in');
select mend.defer(test.id(k), test.token(test.id(k)), '1 day') from unnest('{saves,defers}'::text[]) as k;
select mend.release(array[test.id('unstarted')], array[test.token(test.id('unstarted'))]);

select is((test.task('saves')).incident_id, null, 'a checkpoint takes it out of its incident');
select is(pg_temp.incident_of('saves'), 'closed', 'which closes with its last task');
select is(pg_temp.incident_of('defers'), 'retrying', 'one that only deferred stays, and asks for nobody');
select is(pg_temp.incident_of('unstarted'), 'open', 'one that was never started still needs a person');

select is(test.poll('1 hour'), '{"escalated": 1}', 'only that one pages the next target');
select is(
    array(select mend.resolve(incident_id => incident_id) from opened where key <> 'unstarted'), '{0,0}',
    'and resolving the others'' incidents closes nothing unfinished'
);

select test.advance('1 day');
select test.claim('q');
select test.checkpoint('defers', 'sign in');
select is(pg_temp.incident_of('defers'), 'closed', 'a checkpoint on any later attempt does as much');

select * from finish();
rollback;
