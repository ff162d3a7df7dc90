begin;
select no_plan();

select test.outbox($$ retry => false, kind_from => 'kind' $$);
update outbox set kind = case when id < 3 then 'mail' else 'thumbnail' end;
select test.give_up('{1,2,3}', 'timed out');
select test.poll();
select results_eq(
    'select step, tasks from mend.incidents order by 1', $$ values ('mail', 2::bigint), ('thumbnail', 1) $$,
    'each failure goes straight to the incident of its kind'
);
select is((select distinct reason from mend.dead_letters), 'observed', 'as observed');
select throws_ok($$ select mend.redrive(queue => 'outbox') $$, 'MN003', null, 'a redrive is refused');
select
    alike(
        mend._page_body(min(incident_id), false), '%Next: nothing, until someone runs the job again in the job system%',
        'and the page does not ask for one'
    )
from mend.incidents;

select mend.report_failure('outbox', '4', 'timed out'), test.give_up('{4}');
select test.poll('1 hour');
select is(test.given_up(), '{1,2,3,4}', 'and no row is written');
select is(test.state('4'), 'dead', 'not even one that was reported');

update outbox set sent_at = now() where id = 3;
select test.poll();
select is(test.state('3'), 'succeeded', 'a job that is run again by other means closes its task');

select * from finish();
rollback;
