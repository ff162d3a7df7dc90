-- What pg_mend goes by outlasts the rows that recorded it.
begin;
select no_plan();

-- A whole run for the org acme, which completes its items. Returns their keys.
create function sweep() returns text[] language plpgsql as $$
declare
    keys constant text[] := test.items(run => mend.start_run('pages', org => 'acme'));
begin
    perform test.complete(k, 1) from unnest(keys) k;
    perform mend.finish_run(test.run());
    return keys;
end;
$$;

create table pages as select generate_series(1, 4) as id, 1 as revision;
select mend.create_sweep('pages', 'pages', version_column => 'revision');
select mend.set_policy('pages', org => 'acme', delay => '60 days'), mend.set_retention('pages', runs => '1 hour');
select test.items(2, mend.start_run('pages', org => 'acme'));
select test.fail('1', 'HTTP 404'), test.fail('2', 'HTTP 404'), mend.finish_run(test.run());
select mend.resolve(array[test.id('1'), test.id('2')], status => 'wontfix'), sweep(), test.poll('31 days');
select is_empty($$ select from mend.tasks where queue = 'pages' $$, 'a sweep''s tasks are pruned on time');
select is(sweep(), '{}', 'and an org''s longer cooldown holds');
select mend.set_policy('pages', org => 'acme', delay => '90 days'), test.poll('40 days');
select is(sweep(), '{}', 'as does one that is lengthened afterwards');

insert into pages values (5, 1);
select test.poll('20 days');
select is(sweep(), '{5,3,4}', 'then its rows come after new ones, and a wontfix stays');
update pages set revision = 2 where id = 2;
select is(sweep(), '{2}', 'until its row changes');

select test.poll('40 days'), mend.set_budget('pages', 6, '200 days'), mend.start_run('pages', item_cost => 1);
select is(test.items(), '{}', 'a new budget counts what pruned runs spent');
select mend.finish_run(test.run()), mend.unset_budget('pages');

delete from pages;
select sweep(), test.poll('1 day');
insert into pages values (1, 1), (3, 1);
select is(sweep(), '{}', 'a row that was away for a reload is remembered');
delete from pages where id = 3;
select test.poll('60 days'), sweep();
select is(array(select key from mend._swept_row), '{1}', 'but rows that are gone are forgotten');
alter table pages alter column id type text using 'page ' || id;
select test.poll('1 day'), sweep(), test.poll('30 days'), sweep();
select is(array(select key from mend._swept_row), '{page 1}', 'a wontfix too, whatever has become of the key''s type');
select mend.drop_queue('pages', force => true);

select test.queue('q'), mend.set_retention('q', '0'), mend.enqueue('q', key => 'good'), test.work('q'), test.poll();
select mend.enqueue('q', key => 'refused'), test.claim('q'), test.fail('refused', 'HTTP 403');
select is((test.task('refused')).attempt, 1, 'a pruned success still shows that a 403 is one task''s own');
select mend.cancel(test.id('refused'));

select mend.enqueue('q', key => n::text) from generate_series(1, 3) as n;
select test.advance('1 day'), test.complete((test.claim('q', 1))[1]), test.poll(), test.poll('1 hour');
select ok((select ok from mend.health() where name = 'stalled'), 'a backlog that is being worked off is no stall');
select test.work('q'), test.poll();
select is_empty($$ select from mend.tasks where queue = 'q' $$, 'and once it is gone its tasks are pruned');

select mend.enqueue('q', key => n::text, org => 'acme') from generate_series(1, 3) as n;
select mend.pause('q', org => 'acme'), test.claim('q');
select isnt_empty('select from mend._blocked_task', 'a paused org''s tasks are blocked');
select mend.cancel(task_id) from mend.tasks where queue = 'q';
select test.poll('1 day');
select is_empty('select from mend._blocked_task', 'and leave their wait list when they are pruned');

select test.queue('busy'), mend.set_retention('busy', '0');
select count(mend.enqueue('busy', key => 'busy' || n)) from generate_series(1, 205) as n;
select cardinality(test.claim('busy', 205));
select count(*) from (select test.complete('busy' || n) from generate_series(6, 205) as n) as s;
select test.poll('1 second');
select is(
    array(select (test.fail('busy' || n, 'HTTP 403')).attempt from generate_series(1, 5) as n), '{1,1,1,1,1}',
    'five refusals beside 200 successes are their tasks'' own, however short the retention'
);
select test.poll();
select is((select count(*) from mend.tasks where queue = 'busy'), 5::bigint, 'and then those successes are pruned');
select mend.drop_queue('busy', force => true);

-- How many tasks an automatic redrive releases at each poll after an outage, with three polls a minute.
create function waves(queue text, closed_tasks interval) returns integer[] language plpgsql as $$
declare
    keys text[];
    sizes integer[];
begin
    perform test.queue(queue), mend.set_retention(queue, closed_tasks);
    perform mend.enqueue(queue, key => queue || n) from generate_series(1, 30) n;
    for attempt in 1..3 loop
        perform test.advance('1 hour');
        perform test.fail(k, 'HTTP 503') from unnest(test.claim(queue)) k;
    end loop;
    for tick in 1..36 loop
        perform test.poll('20 s');
        keys := test.claim(queue);
        perform test.complete(k) from unnest(keys) k;
        sizes := sizes || cardinality(keys);
    end loop;
    return sizes;
end;
$$;

select waves('kept', '30 days') as usual \gset
select ok(8 = any(:'usual'::integer[]), 'an outage''s tasks come back in growing waves');
select is(waves('pruned', '0'), :'usual', 'however soon their successes are pruned');

select * from finish();
rollback;
