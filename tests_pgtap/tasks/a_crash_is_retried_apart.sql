-- One task that kills its worker takes no other to the dead letters.
begin;
select no_plan();

-- A worker that fills its four slots, and dies if `poison` is among them.
create function pg_temp.run_worker(queue text) returns void
language plpgsql as $$
declare
    claimed text[] := array(select c.key from generate_series(1, 4) n, mend.claim(queue, 1 + n * 0, 'w') c);
begin
    perform test.complete(k) from unnest(claimed) k where queue || ' poison' <> all (claimed);
    perform test.poll('6 min'), test.advance('1 s');
end;
$$;

select test.queue('q', '1 s'), test.queue('gated', '1 s'), mend.set_limit('gated', concurrency => 10);
select mend.enqueue(q, key => q || ' ' || k)
from unnest('{q,gated}'::text[]) as q, unnest('{a,poison,b,c}'::text[]) as k;
select pg_temp.run_worker(q) from unnest('{q,gated}'::text[]) as q, generate_series(1, 7);
select is(
    array(select t.key from mend.tasks as t where t.queue in ('q', 'gated') and t.state <> 'succeeded' order by 1),
    '{gated poison,q poison}'::text[], 'only the poison dies, with or without gates'
);

select test.queue('r', '0'), test.queue('s', '0');
select mend.enqueue('r', key => 'r' || n) from generate_series(1, 3) as n;
select mend.enqueue('s', key => 's1'), test.claim('r'), test.claim('s'), test.advance('6 min');
select is(array(select c.key from mend.claim('r', 10, 'w') as c), '{r1}'::text[], 'a crash suspect comes alone');
select mend.enqueue('r', key => 'new');
select is(
    array(select c.key from mend.claim('r', 10, 'w') as c), '{new}'::text[],
    'its worker gets other work, but no second'
);
select is_empty($$ select from mend.claim('s', 10, 'w') $$, 'from any queue');
select is(array(select c.key from mend.claim('r', 10, 'v') as c), '{r2}'::text[], 'another worker does');
select test.advance('1 s'), test.fail('r1'), test.fail('r2');
select is(test.claim('r'), '{r3}', 'the longest due comes first');
select is(test.claim('r'), '{r1,r2}', 'a task that lived to report a failure is cleared');

select test.complete('r3'), test.claim('r');
select is_empty(
    $$ select from mend._crash_suspect as s where s.task_id in (test.id('r1'), test.id('r2'), test.id('r3')) $$,
    'and claims forget it'
);

select * from finish();
rollback;
