-- Pages, incidents and searches lead with the titles and owners that people gave, and link to the web page.
begin;
select no_plan();

select test.queue('q', '2 min'), mend.set_dashboard_url(' https://ops.example.com/mend/ ');
select mend.report_failure('q', 'k', 'no such plan', class => 'permanent', title => 'Ann''s invoice', owner => 'Sales');
select matches(
    (test.pages())[1], 'Task: Ann''s invoice \(owner: Sales\).*\nhttps://ops.example.com/mend/incidents/'
    || test.incident() || '$',
    'a page names the task and ends with a link'
);
select is(mend.incident(test.incident()) #>> '{example,title}', 'Ann''s invoice', 'the incident has the title');
select matches(detail, 'Ann''s invoice, owner Sales', 'and explain')
from mend.explain(test.id('k')) where event = 'created';
select is((select key from mend.find_tasks(containing => 'sales')), 'k', 'a task is found by its owner');

select throws_ok(format('select mend.set_dashboard_url(%L)', url), '22023', null, 'refused: ' || url)
from unnest('{ops.example.com,javascript:x,https://u:p@example.com,http://localhost:8432/?token=x}'::text[]) as url;
select mend.set_dashboard_url(null), test.bury('q', 'other', 'no such country');
select matches((test.pages())[1], '\npg-mend incident \d+$', 'with no address, a page ends with the command again');

select test.bury('q', 'n' || n, 'no such plan', 'org' || n % 2) from generate_series(1, 4) as n;
select results_eq(
    $$select c ->> 'headline', c ->> 'tasks' from jsonb_array_elements(mend.status() -> 'causes') c$$,
    $$values ('no such plan', '5'), ('no such country', '1')$$, 'status takes incidents together by cause'
);
select is(
    array(select key from mend.find_tasks(in_incident => test.incident(), max_tasks => 3, before => test.id('n3'))),
    '{n2,n1,k}',
    'the tasks of a cause come in pages'
);

select mend.report_failure('q', 'slow', 'the disk is gone');
create table began as select mend.now() as first_at;
select test.advance('2 min'), test.work('q', 'the disk is gone');
select test.advance('4 min'), test.work('q', 'the disk is gone'), test.bury('q', 'last', 'no such disk');
select is(
    (
        select (c ->> 'first_at')::timestamptz
        from jsonb_array_elements(mend.incident(test.incident()) #> '{began_with,nearest}') as c
        where c ->> 'cause' = 'the disk is gone'
    ),
    (select first_at from began), 'a cause began with its first failure, and not with its incident'
);

select test.stories(2), mend.set_budget('stories', 10, '1 day');
select mend.start_run('stories', item_cost => 1), test.items(1), test.complete('1', cost => 3);
select results_eq('select amount, spent from mend.budgets()', 'values (10.0, 3.0)', 'a budget shows what is spent');
select mend.unset_budget('stories');
select mend.set_budget('stories', 1, '1 month', time_zone => 'Asia/Tokyo');
select mend.set_budget('stories', 1, per::interval, time_zone => zone)
from (values ('90 s', null), ('6 h', 'UTC'), ('1 day', null), ('60 h', null), ('1 week', 'UTC')) as b (per, zone);
select is(
    array(select period from mend.budgets()),
    array[
        'in any 90 seconds', 'per calendar period of 6 hours (UTC)', 'in any 24 hours', 'in any 60 hours',
        'per calendar week (UTC)', 'per calendar month (Asia/Tokyo)'
    ], 'and its period in exact words'
);

select * from finish();
rollback;
