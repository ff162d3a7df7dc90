begin;
select no_plan();

select test.queue('q');
create function pg_temp.numbers(how_many integer, number text default '1e131071') returns jsonb language sql as $$
    select ('[' || array_to_string(array_fill(number, array[how_many]), ',') || ']')::jsonb;
$$;
create function pg_temp.nested(levels integer) returns jsonb language sql as $$
    select (repeat('[', levels) || '1' || repeat(']', levels))::jsonb;
$$;

select lives_ok($$ select mend.enqueue('q', pg_temp.numbers(7)) $$, 'seven of the longest numbers fit');
select throws_ok($$ select mend.enqueue('q', pg_temp.numbers(9)) $$, 'MN004', null, 'nine do not');
select throws_ok(
    $$ select mend.enqueue_many('q', array[pg_temp.numbers(50)]) $$, 'MN004', null, 'in a batch either'
);
select throws_ok(
    $$ select mend.enqueue('q', pg_temp.numbers(80000, '0e-16383')) $$, 'MN004', null,
    'one whose text would not fit in memory is refused in the same way'
);
create table stored as select pg_temp.numbers(200) as document;
select throws_ok($$ select mend.enqueue('q', document) from stored $$, 'MN004', null, 'however well it compresses');

select lives_ok($$ select mend.enqueue('q', pg_temp.nested(2000)) $$, '2,000 levels are allowed');
select throws_like($$ select mend.enqueue('q', pg_temp.nested(2001)) $$, 'the depth of payload%', 'and no more');

select * from finish();
rollback;
