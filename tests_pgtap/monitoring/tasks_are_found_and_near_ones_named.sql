-- find_tasks, and the hint that a wrong id or queue gets.
begin;
select no_plan();
\ir ../access/tenants.psql

select test.queue(n) from unnest('{mail,invoices,orders,reports,webhooks}'::text[]) as n;
select mend.enqueue('mail', '{"to": "Ann@example.com"}', 'a', org => 'acme');
select test.bury('mail', 'b', '100% full', org => 'globex');
select mend.enqueue('orders', key => 'c');

select is(array(select key from mend.find_tasks()), '{c,b,a}', 'newest first, and no alerts');
select is(array(select key from mend.find_tasks('mail', max_tasks => 1)), '{b}', 'by queue');
select is(array(select key from mend.find_tasks(key => 'a')), '{a}', 'by key');
select is(array(select key from mend.find_tasks(state => 'Dead')), '{b}', 'by state');
select is(array(select key from mend.find_tasks(org => 'acme')), '{a}', 'by org');
select is(array(select key from mend.find_tasks(containing => 'ann@')), '{a}', 'by the payload');
select is(array(select message from mend.find_tasks(containing => '%')), '{100% full}', 'by the error, as plain text');
select is(test.answer('acme_admin', 'select key from mend.find_tasks()'), 'a', 'a tenant finds only their own');
select alike(
    test.answer('acme_admin', $$select mend.find_tasks(state => 'ded')$$), '22023 %one of %dead%', 'a wrong state'
);

select alike(
    test.answer('acme_admin', $$select mend.summary('Webhook')$$), 'MN002 %Nearest queues: %''webhooks''.',
    'a wrong queue names the near ones'
);
select alike(
    test.answer('acme_admin', format('select mend.explain(%s)', test.id('c') + 9)),
    format('MN002 %%Nearest task: %s.', test.id('a')),
    'a wrong task names only the caller''s own'
);
select throws_ok('select mend.explain(9223372036854775807)', 'MN002', null, 'whatever its size');

select * from finish();
rollback;
