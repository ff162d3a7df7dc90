-- The error cache lets errors that differ only by an id be masked and classified once. No result may depend on it.
begin;
select no_plan();
select setseed(0.25);

select mend.create_queue('q');
create function pg_temp.cache(message text) returns bigint language sql as $$
    select count(mend._cached_error(message, null, null, null, null)) from generate_series(1, 400);
$$;
create function pg_temp.stored(message text, code text default null) returns text language plpgsql as $$
declare
    id constant bigint := (mend.report_failure('q', gen_random_uuid()::text, message, code => code)).task_id;
begin
    return (select f.class || ': ' || f.message from mend.failures as f where f.task_id = id);
end;
$$;

select pg_temp.cache('HTTP 404 for /orders/17 of account 1234567');
select is(
    (mend._cached_error('HTTP 404 for /orders/9000 of account 765432100', null, null, null, null)).rule,
    (mend._builtin_rule('HTTP 404', null, null, null)).rule, 'other ids make no other error'
);
select is(
    pg_temp.stored('HTTP 404 for /orders/18 of account 7654321'),
    'permanent: HTTP 404 for /orders/18 of account 7654321', 'it is stored with its own ids'
);
select matches(pg_temp.stored('HTTP 503 for /orders/17 of account 1234567'), '^transient', 'a status is no id');
select matches(
    pg_temp.stored('HTTP 404 for /orders/17 of account 1234567', '40001'), '^transient', 'a code beside it counts'
);

select pg_temp.cache('HTTP/3 404'), pg_temp.cache('SQLSTATE 99999');
select matches(pg_temp.stored('HTTP/2 404'), '^permanent', 'a version is no id');
select matches(pg_temp.stored('SQLSTATE 40001'), '^transient', 'nor is a code of five digits');
select is(
    mend._builtin_rule('Unexpected server response: 502 GET /orders/502 failed', null, null, null),
    mend._builtin_rule('Unexpected server response: 502 GET /orders/17 failed', null, null, null),
    'an id that happens to equal the status changes nothing'
);
select is_empty(
    $$ select word from jsonb_each(mend._rule_index()) as r (word, rules)
    where mend._with_ids_as(word, '') <> word or mend._with_ids_as(rules::text, '') <> rules::text $$,
    'no built-in rule looks for a number that is taken for an id'
);
select is_empty(
    $$ select number from regexp_matches(mend._rule_index()::text, '\m[0-9]{4,}\M', 'g') as number
    where mend._with_ids_as(number[1], '') = '' $$,
    'even if the rule has other numbers'
);

select pg_temp.cache(format('HTTP 404 for order %s', id)) from unnest(array['7001', md5('a')]) as id;
select is((mend._cached_error(message, null, null, null, null)).fingerprint, mend.fingerprint(message), message)
from unnest(array['7002', '70002', md5('b'), md5('c')::uuid::text]) as id,
    format('HTTP 404 for order %s', id) as message;

select pg_temp.cache('password=1234567'), pg_temp.cache('sent sk_live_a/12');
select is(pg_temp.stored('password=1234567'), 'unknown: password=***', 'a secret is masked however often it comes');
select is(pg_temp.stored('sent sk_live_a/12'), 'unknown: sent sk_live_a/12', 'this is too short for a key');
select is(pg_temp.stored('sent sk_live_a/1234567890'), 'unknown: sent ***', 'which does not excuse a longer one');
select pg_temp.cache('sent A3-1234567-ABCDEF-GHIJK');
select is(pg_temp.stored('sent A3-123456-ABCDEF-GHIJK'), 'unknown: sent ***', 'nor does a longer one excuse a key');
select pg_temp.cache('token%3D%20123456%22');
select is(pg_temp.stored('token%3D%22123456%22'), 'unknown: token%3D%22***%22', 'a URL''s escape is no part of an id');

select pg_temp.cache(format(form, '123456')) from unnest('{"Error 404,%s","GET /a -> %s",HTTP/%s}'::text[]) as form;
select is(pg_temp.stored(message), mend.classify(message) || ': ' || message, 'cached or not: ' || message)
from unnest('{"Error 404,404404","Error 404,123456","GET /a -> 503503",HTTP/404}'::text[]) as message;

select mend.set_rule('q', 'this order', 'transient', pattern => 'orders/19');
select matches(pg_temp.stored('HTTP 404 for /orders/19 of account 1234567'), '^transient', 'one''s own rule wins');

select test.poll('9 min');
select is((select count(*) from mend._error_cache where cache_key like '%HTTP/3 %'), 1::bigint, 'each is kept once');
select test.poll('1 min');
select is_empty('select from mend._error_cache', 'and is forgotten after ten minutes');

select * from finish();
rollback;
