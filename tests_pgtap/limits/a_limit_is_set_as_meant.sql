begin;
select no_plan();

select test.queue('q'), test.queue('b');
select mend.set_limit('q', name => 'vendor', rate => 100), mend.set_limit('b', name => 'vendor');
select throws_ok(
    $$ select mend.set_limit('q', 'charge', 'vendor') $$, '22023', null, 'a claim may not use up its own step''s rate'
);
select throws_ok($$ select mend.set_limit('q', '', concurrency => 1) $$, '22023', null, 'a step has a name');
select mend.set_limit('q', concurrency => 1);
select results_eq(
    'select name, concurrency, guards from mend.limits order by name',
    $$ values ('q', 1, '{q}'::text[]), ('vendor', null, '{b,q}') $$, 'a limit that others share is changed only by name'
);

select test.jobs();
select mend.attach('jobs', 'jobs'), mend.set_limit('jobs', name => 'one', concurrency => 1);
select mend.set_limit('b', name => 'one'), mend.enqueue('b', key => 'x');
update jobs set status = 'failed' where id = 1;
select test.poll('2 min');
select is(test.claim('b'), '{}', 'a requeued row has the slot');
set local client_min_messages = error;
select mend.detach('jobs');
select is(test.claim('b'), '{x}', 'until its table is detached');

select * from finish();
rollback;
