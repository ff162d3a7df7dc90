-- The default automatic redrive, where the work is the rows of a table.
begin;
select no_plan();

select test.outbox(), test.poll();
select count((test.give_up('{1,2,3,4,5,6}', 'HTTP 503'), test.poll('1 s'), test.poll('4 min')))
from generate_series(1, 3);
select is(test.given_up(), '{1,2,3,4,5,6}', 'the third failure leaves the rows failed');
select test.poll('1 min');
select is(test.given_up(), '{2,3,4,5,6}', 'one is requeued five minutes later');
select test.give_up('{1}', 'HTTP 503'), test.poll('1 min'), test.poll('8 min');
select is(test.given_up(), '{1,2,3,4,5,6}', 'and only once');

update outbox set gave_up_at = null where id = 2;
select test.poll(), test.poll('1 hour');
select is(test.state('2'), 'dead', 'a row that is no longer failed is not chosen as the canary');
select is(test.given_up(), '{1,4,5,6}', 'and the next one is');
select test.give_up('{2,3}', 'HTTP 503'), test.poll();

select mend.watch('outbox', 'outbox', retry => false), test.poll('1 hour'), test.poll('1 hour');
select is(test.given_up(), '{1,2,3,4,5,6}', 'none is once the table is only observed');
select mend.detach('outbox');

-- No worker reads this table, so its requeue is still on trial.
truncate outbox;
select mend.drop_queue('outbox', force => true);
select test.outbox(), test.poll(), test.give_up('{1,2,3,4,5,6}', 'HTTP 503'), test.poll(), test.poll('2 min');
select count(test.poll('1 hour')) from generate_series(1, 40);
select is(test.given_up(), '{1,2,3,4,5,6}', 'rows that no worker took are set back, and stay so');
select is_empty('select from mend.redrives', 'with no canary');

create table pages as select generate_series(1, 6) as id;
select mend.create_sweep('crawl', 'pages', cooldown => '1 hour');
create function pg_temp.crawl(error text) returns bigint language plpgsql as $$
declare
    run constant bigint := mend.start_run('crawl');
    item record;
    items bigint := 0;
begin
    for item in select * from mend.next_items(run, 100) loop
        items := items + 1;
        if error is null then
            perform mend.complete(item.task_id, item.token);
            delete from pages where id::text = item.key;
        else
            perform mend.fail(item.task_id, item.token, error);
        end if;
    end loop;
    perform mend.finish_run(run), test.poll(), test.poll('1 hour');
    return items;
end;
$$;
select is(
    array(select pg_temp.crawl('HTTP 503') from generate_series(1, 7)), '{6,6,6,6,6,1,1}',
    'after its own attempts, a sweep''s run gets one canary'
);
select count(pg_temp.crawl(null)) from generate_series(1, 5);
select is_empty('select from pages', 'and the rest follow once it succeeds');

select * from finish();
rollback;
