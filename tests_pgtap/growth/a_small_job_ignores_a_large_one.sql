-- A call about a few tasks reads none of the 300 beside them.
begin;
select no_plan();

select test.queue('q'), test.bury('q', 'few', 'no address');
select test.incident() as incident \gset
select count(*) from mend.enqueue_many('q', array_fill('1'::jsonb, '{300}'));
select count(*)
from (select array_agg(task_id) as ids, array_agg(token) as tokens from mend.claim('q', 300)) as c,
    mend.fail_many(c.ids, c.tokens, array_fill('HTTP 404'::text, '{300}'));
create table stories (id integer primary key);
analyze mend._task, mend._incident_task;

select cmp_ok(test.rows_read('select mend.' || c.call), '<', 150::bigint, c.call)
from (
    values
    ($$find_tasks(key => 'few')$$),
    (format('redrive(incident_id => %s, dry_run => true)', :incident)),
    (format('resolve(incident_id => %s)', :incident)),
    ($$create_sweep('stories', 'stories')$$)
) as c (call);

select * from finish();
rollback;
