begin;
select no_plan();

select test.queue('q'), mend.pause('q', org => 'acme');
select count(mend.enqueue('q', key => n::text, org => 'acme')) from generate_series(1, 101) as n;
select test.claim('q');
select is((select count(*) from mend._blocked_task), 101::bigint, 'a claim puts a paused org''s tasks on a wait list');

select count(mend.cancel(test.id(n::text))) from generate_series(1, 100) as n;
select test.poll('31 days');
select is(array(select task_id from mend._blocked_task), array[test.id('101')], 'those that are pruned leave it');
select mend.resume('q', org => 'acme');
select is(test.claim('q'), '{101}', 'and the other still starts');

select * from finish();
rollback;
