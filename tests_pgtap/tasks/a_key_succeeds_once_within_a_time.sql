begin;
select no_plan();

select test.queue('q');
select mend.enqueue('q', key => 'k', once_within => '1 day') as id \gset
select is(mend.enqueue('q', key => 'k', once_within => '1 day'), :id::bigint, 'an open task is returned as ever');
select test.work('q'), test.advance('23 hours');
select is(mend.enqueue('q', key => 'k', once_within => '1 day'), :id::bigint, 'and so is a recent success');
select is(test.claim('q'), '{}', 'with nothing to run');
select isnt(mend.enqueue('q', key => 'k', once_within => '1 day', org => 'acme'), :id::bigint, 'of the same org');

select mend.cancel(mend.enqueue('q', key => 'k'));
select is(
    array(select id = :id from mend.enqueue_many('q', '{1,2}', '{new,k}', once_within => '1 day') as id),
    '{false,true}'::boolean[], 'in a batch too, and whatever has closed since'
);
select test.advance('1 hour');
select isnt(mend.enqueue('q', key => 'k', once_within => '1 day'), :id::bigint, 'an older success does not count');

select throws_ok($$ select mend.enqueue('q', once_within => '1 day') $$, '22023', null, 'it needs a key');
select throws_ok(
    $$ select mend.enqueue('q', key => 'k', once_within => '31 days') $$, '22023', null,
    'and cannot reach further back than tasks are kept'
);
select mend.set_retention('q', closed_tasks => '60 days');
select lives_ok($$ select mend.enqueue('q', key => 'k', once_within => '31 days') $$, 'which can be longer');

select * from finish();
rollback;
