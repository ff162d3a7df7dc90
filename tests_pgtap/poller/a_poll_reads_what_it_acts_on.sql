-- With ten times as much at rest, a poll reads about as many pages.
begin;
select no_plan();

select test.queue('q'), mend.set_retention('q', dead_letters => '30 days'), mend.set_auto_redrive('q', '1 day');
create function pg_temp.bury(first integer, last integer) returns void language sql as $$
    select count(test.bury('q', n::text, org => 'org ' || n)) from generate_series(first, last) as n;
    select test.pages(), test.poll('5 hours'), test.poll('1 s');
$$;
create function pg_temp.poll() returns bigint language sql as $$
    select test.pages_read('select test.poll()');
$$;

select pg_temp.bury(1, 12);
select pg_temp.poll() as few \gset
select pg_temp.bury(13, 120);
select cmp_ok(pg_temp.poll(), '<', :few::bigint * 2, 'open incidents and dead letters cost an idle poll nothing');

create function pg_temp.redrive(queue text, tasks integer) returns bigint language sql as $$
    select test.queue(queue);
    select count(*) from mend.enqueue_many(queue, array_fill('1'::jsonb, array[tasks]));
    select count(*) from (select array_agg(task_id) as ids, array_agg(token) as tokens from mend.claim(queue, tasks)) c,
        mend.fail_many(c.ids, c.tokens, array_fill('boom'::text, array[tasks]), class => 'permanent');
    select mend.redrive(queue => queue, per_minute => 2), test.poll('1 s'), test.advance('1 min');
    select test.pages_read($sql$select mend._run_maintenance_job('redriven', 100)$sql$);
$$;
select pg_temp.redrive('small', 100) as small \gset
select mend.cancel_redrive(redrive_id) from mend.redrives;
select cmp_ok(pg_temp.redrive('large', 1000), '<', :small::bigint * 2, 'a paced redrive reads what it releases');
select is((select released from mend.redrives where queue = 'large'), 4::bigint, 'and keeps its pace');

select * from finish();
rollback;
