-- A storm finds pg_mend's tables empty, and their statistics say so until it is over.
begin;
select no_plan();
select setseed(0.25);

select test.outbox();
analyze mend._known_row, mend._pending_failure, mend._task, mend._task_key, mend._failure;
select test.poll('1 s');

create function pg_temp.storm(first integer, last integer) returns bigint language sql as $$
    insert into outbox (id, gave_up_at, last_error)
    select n, mend.now(), 'HTTP 503 for order ' || n from generate_series(first, last) as n;
    select test.rows_read('select mend.poll()');
$$;

select pg_temp.storm(6001, 6300);
select cmp_ok(pg_temp.storm(6301, 6600), '<', 300 * 50::bigint, 'a new failure does not read the others'' entries');
select is((select count(*) from mend.tasks where queue = 'outbox'), 600::bigint, 'each has its task');
select is(
    (select count(fingerprint) from mend._failure where substring(message from '\d+$') > '6300'), 300::bigint,
    'and ids of four digits leave no fingerprint for later'
);

insert into outbox (id, gave_up_at) select n, mend.now() from generate_series(7001, 17000) as n;
select mend.poll(max_tasks => 1);
discard plans;
select cmp_ok(
    test.rows_read($$select mend._unread_rows('outbox', 0, 10)$$), '<', 1000::bigint,
    'a batch does not read all the failures that are pending'
);
select is(cardinality((mend._unread_rows('outbox', 0, 20000)).keys), 9999, 'though there are many');

select * from finish();
rollback;
