-- A refusal goes to logs and terminals, so it repeats at most a line of an argument, with its secrets masked.
begin;
select no_plan();

select mend.create_queue('q');
create table jobs (id int primary key, status text);

create function pg_temp.refusal(call text, argument text) returns text language plpgsql as $$
declare
    hint text;
begin
    execute 'select mend.' || call using argument;
    return null;
exception when others then
    get stacked diagnostics hint = pg_exception_hint;
    return sqlerrm || ' ' || hint;
end;
$$;

select ok(length(said) < 1000 and said !~ e'hunter2|\n', call || ' with ' || left(argument, 5))
from
    unnest(array[
        'enqueue($1)', 'pause($1)', 'require_queue($1)', 'find_tasks(state => $1)', 'force_breaker($1, ''open'')',
        'set_policy(''q'', backoff => $1)', 'set_policy(''q'', reset => array[$1])', 'set_rule(''q'', ''r'', $1)',
        'signal(''q'', left($1, 1000), ''paid'')', 'watch(''w'', ''jobs'', failed_when => $1)'
    ]) as call,
    unnest(array[
        'postgres://app:hunter2@db/shop', 'slack://T0/B0/hunter2', 'host=db password=hunter2', repeat('x', 1000000),
        repeat(e'a line\n', 100), repeat('x ', 90) || 'https://app:hunter2hunter2hunter2@db'
    ]) as argument,
    pg_temp.refusal(call, argument) as said;

select alike(pg_temp.refusal('pause($1)', 'mial'), 'queue ''mial'' does not exist %', 'a plain argument is named');

select mend.set_rule('q', 'r', 'transient', pattern => 'x');
select throws_ok(
    $$ select mend.set_rule('q', 'r', reset => '{Class}') $$, '22023', 'bad reset: ''class''',
    'a rule''s class has no default, however it is spelt'
);
select lives_ok($$ select mend.set_rule('q', 'r', reset => '{Pattern}') $$);

select * from finish();
rollback;
