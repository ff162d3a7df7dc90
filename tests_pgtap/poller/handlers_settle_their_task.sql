-- One handler's run, which needs no commit. The loop around it is tested from Python.
begin;
select no_plan();

create table effects (key text unique deferrable initially deferred);
create function echo(payload jsonb) returns jsonb language sql as 'select payload';
create function obey(payload jsonb, task jsonb) returns void language plpgsql as $$
begin
    insert into public.effects values (task ->> 'key');
    execute payload #>> '{}' using (task -> 'task_id')::bigint, (task -> 'token')::bigint;
end;
$$;

-- Runs a handler on a new task, and says what `work` should do next.
create function run(key text, handler text, payload text, step text default null) returns text
language sql as $$
    set constraints all deferred;
    select mend.enqueue('q', to_jsonb(payload), key);
    select r.next from mend.claim('q') as t, mend._run_handler(handler, step, t, mend.save_session()) as r;
$$;
create function code(key text) returns text language sql as $$
    select f.code from mend.failures as f where f.task_id = test.id(code.key);
$$;
select test.queue('q');

select is(run('whole', 'echo', 'hello'), 'stop', 'a task ends with its own handler');
select is((test.task('whole')).result, '"hello"', 'whose value is its result');
select is(run('step', 'echo', 'hello', step => 'greet'), 'go_on', 'and goes on after a step');
select is((select result from mend.checkpoints where step = 'greet'), '"hello"', 'which is checkpointed');

select run('none', null, 'hello'), run('deferred', 'obey', $$ select mend.defer($1, $2, '1 hour') $$);
select is(test.state('none'), 'succeeded', 'a task with only steps needs no handler of its own');
select is(test.wait('deferred'), '1 hour', 'a handler can put its task off');

select run('raises', 'obey', 'select 1 / 0'), run('gone', 'dropped', '');
select run('twice', 'obey', $$ insert into public.effects values ('twice') $$);
select is(code('raises'), '22012', 'an error is recorded with its SQLSTATE');
select is(code('gone'), '42883', 'as is a handler that was dropped');
select is(code('twice'), '23505', 'and a deferred constraint');
select is(
    run('cancelled', 'obey', $$ do 'begin raise query_canceled; end' $$), 'quit', 'cancelling ends the call'
);
select is(array(select key from effects), '{deferred}', 'what a failed handler wrote is rolled back');

create role tenant;
select run('role', 'obey', 'set role tenant'), run('path', 'obey', 'set search_path = nowhere');
select is(array[current_user, current_schema], array[session_user, 'public'], 'role and path are put back');

select mend.enqueue('q', '"select 1"', 'lost');
create table lost as select t from mend.claim('q') as t;
select mend.cancel(test.id('lost'));
select is((mend._run_handler('obey', null, t, mend.save_session())).next, 'stop', 'a task that lost its lease stops')
from lost;
select is_empty($$ select from effects where key = 'lost' $$, 'before its handler runs');

select * from finish();
rollback;
