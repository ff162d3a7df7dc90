begin;
select no_plan();

create table jobs (id integer primary key, status text);
select mend.watch(
    'jobs', 'jobs', failed_when => $$status = 'failed'$$, done_when => $$status = 'completed'$$,
    retry_set => $$status = 'pending'$$
);
insert into jobs select generate_series(1, 450), 'failed';
select test.poll();
select is(test.poll('5 min') -> 'requeued', '450', 'the rows wait for the application''s workers');
select test.poll(), test.poll();

-- A poll with no time to spare checks one batch of 100 rows.
create function pg_temp.polls_until_finished() returns integer
language plpgsql as $$
begin
    for n in 1..20 loop
        if not exists (select from mend.poll(time_limit => '1 microsecond') where action = 'unfinished') then
            return n;
        end if;
    end loop;
    return null;
end;
$$;

update jobs set status = 'completed' where id in (1, 450);
select is(pg_temp.polls_until_finished(), 5, 'polls that cannot check them all at once still finish');
select set_eq(
    $$ select key from mend.tasks where state = 'succeeded' $$, array['1', '450'], 'having checked the first and last'
);

update jobs set status = 'completed' where id = 2;
select is(pg_temp.polls_until_finished(), 5, 'the next review starts from the beginning');
select is((select state from mend.tasks where key = '2'), 'succeeded', 'and sees what has changed since');

select count(*) from mend.poll(time_limit => '1 microsecond');
update jobs set status = 'failed' where id between 101 and 400;
select pg_temp.polls_until_finished(), test.poll();
select results_eq(
    $$ select state, failures, count(*) from mend.tasks where key::integer between 101 and 400 group by 1, 2 $$,
    $$ values ('waiting', 2, 300::bigint) $$, 'a failure that both a read and the review find counts once'
);

select * from finish();
rollback;
