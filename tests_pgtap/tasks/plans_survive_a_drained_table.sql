-- Plans made when statistics say that there are no tasks must not read every task once there are many.
begin;
select no_plan();

select test.queue('q', '0'), test.queue('once'), test.stories(200);

-- What a vacuum leaves after a storm has been cleared: tall indexes, and a table with no rows.
select
    count(mend.enqueue(
        'q', run_at => '8000-01-01',
        key => (select n || string_agg(sha256((n * i)::text::bytea)::text, '') from generate_series(1, 9) as i)
    ))
from generate_series(1, 3000) as n;
delete from mend._task;
delete from mend._task_key;
analyze mend._task, mend._task_key;

create function pg_temp.rows_read() returns numeric language sql as $$
    select sum(pg_stat_get_xact_tuples_returned(indexrelid)) from pg_index
    where indrelid in ('mend._task'::regclass, 'mend._task_key'::regclass);
$$;
create function pg_temp.reads_for_each(call text) returns numeric language plpgsql as $$
declare
    before constant numeric := pg_temp.rows_read();
begin
    for n in 1 .. 100 loop
        execute call using n::text;
    end loop;
    return (pg_temp.rows_read() - before) / 100;
end;
$$;

select mend.start_run('stories');
select cmp_ok(pg_temp.reads_for_each(call), '<', 200.0, call)
from unnest(array[
        $$ select mend.enqueue('once') $$,
        $$ select mend.fail(task_id, token, 'boom') from mend.claim('once') $$,
        $$ select mend.report_failure('q', $1, 'boom') $$,
        $$ select mend.enqueue('q', key => $1), mend.enqueue('q', key => 'new ' || $1) $$,
        $$ select mend.complete(task_id, token) from mend.claim('q') $$,
        $$ select mend.next_items((select max(run_id) from mend._run)) $$
    ]) as call;

select * from finish();
rollback;
