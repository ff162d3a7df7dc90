begin;
select plan(12);

create function pg_temp.answer(message text, error_type text, code text, http_status integer) returns text
language sql as $$
    select r.class || ' ' || r.rule from mend._builtin_rule(message, error_type, code, http_status) as r;
$$;

select is(pg_temp.answer(null, null, null, null), null, 'no evidence matches no rule');
select is(pg_temp.answer(null, null, null, 429), 'rate_limited HTTP 429', 'the answer names the rule');
select is(pg_temp.answer(null, null, '40P01', null), 'transient SQLSTATE 40P01', 'a SQLSTATE alone');
select alike(pg_temp.answer(null, null, 'ECONNRESET', null), 'transient %', 'an errno name alone');
select alike(pg_temp.answer('', 'VendorTimeoutError', null, null), 'timeout %', 'any timeout type');
select alike(pg_temp.answer('no', null, 'insufficient_quota', 429), 'quota %', 'a code beats a status');
select alike(pg_temp.answer('rate limit hit', null, null, 400), 'rate_limited %', 'so does wording');
select alike(pg_temp.answer('saw 404 Not Found', null, null, 503), 'transient %', 'permanent comes last');
select is(pg_temp.answer('rate', 'limit', null, null), null, 'a phrase does not span arguments');
select is(pg_temp.answer(null, null, null, -404), null, 'an impossible status is no evidence');
select alike(
    pg_temp.answer(repeat('  at frame' || chr(10), 5000) || 'Connection refused', null, null, null),
    'transient %', 'the end of a long message is read'
);
select alike(
    pg_temp.answer('Connection refused ' || repeat('x', 8000000), null, null, null),
    'transient %', 'the start of a huge message is read'
);

select * from finish();
rollback;
