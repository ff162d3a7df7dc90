begin;
select no_plan();

create table pages (id text, body text);
insert into pages values (repeat('long ', 300), 'the row');
select mend.create_sweep('pages', 'pages', cooldown => '1 hour');

create table first_time as select * from mend.next_items(mend.start_run('pages'));
select mend.fail(task_id, token, 'boom') from first_time;
select test.advance('1 hour');
select results_eq(
    $$ select task_id, key, payload from mend.next_items(mend.start_run('pages')) $$,
    $$ select task_id, p.id, to_jsonb(p) from first_time, pages p $$,
    'a retry has the key and the row that the first try had'
);

select * from finish();
rollback;
