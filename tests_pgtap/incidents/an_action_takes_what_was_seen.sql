-- Given what an earlier `preview` saw, `preview` leaves out whatever a colleague or a worker has changed since.
begin;
select no_plan();

create function test.nth(n integer) returns bigint
language sql as $$
    select min(incident_id) + n - 1 from mend.incidents;
$$;
create table test.seen (name text, seen jsonb);
create function test.ask(action text, key text default null) returns void
language sql as $$
    insert into test.seen
    select concat(action, key), p.seen from mend.preview(
        action, nullif(array[test.id(key)], '{null}'), case when key is null then test.nth(1) end, key is null) as p;
$$;
create function test.agree(action text, key text default null) returns bigint[]
language sql as $$
    select case when action in ('acknowledge', 'escalate') then p.incidents else p.tasks end from mend.preview(
        action, nullif(array[test.id(key)], '{null}'), case when key is null then test.nth(1) end, key is null,
        (select s.seen from test.seen as s where s.name = concat(action, key))) as p;
$$;

select test.queue('mail'), mend.set_escalation('mail', '{owner,lead,https://pager.example/s3cret}');
select test.bury('mail', k, org => k) from unnest('{a,b,c}'::text[]) as k;
select mend.escalate(test.nth(3));

select is((mend.preview('escalate', null, test.nth(1), true)).targets, '{https,lead}', 'it says who would be paged');
select test.ask('escalate'), test.ask('acknowledge');
select is(test.agree('escalate'), array[test.nth(1), test.nth(2), test.nth(3)], 'for every org');
select mend.escalate(test.nth(1)), mend.acknowledge(test.nth(2));
select is(test.agree('escalate'), array[test.nth(3)], 'none is escalated twice, or past who has taken it');
select is(test.agree('acknowledge'), array[test.nth(1), test.nth(3)], 'nor taken over from them');

select test.ask('resolve', 'a'), test.ask('cancel', 'a'), test.ask('redrive', 'a'), test.ask('resolve');
select is(test.agree('resolve', 'a'), array[test.id('a')], 'a task that is as it was is taken');
select mend.redrive(array[test.id('a')]);
select is(test.agree('resolve', 'a'), '{}', 'not once it has been retried');
select test.claim('mail');
select is(test.agree('cancel', 'a'), '{}', 'nor while it runs');
delete from test.seen where name = 'cancela';
select test.ask('cancel', 'a'), test.checkpoint('a', 'one');
select is(test.agree('cancel', 'a'), array[test.id('a')], 'unless it was seen running');
select test.fail('a', class => 'permanent');
select is(test.agree('redrive', 'a'), '{}', 'nor once it has died again');

select mend.resolve(array[test.id('a')]), test.bury('mail', 'd', org => 'b');
select is(test.agree('resolve'), array[test.id('b'), test.id('c')], 'one org''s end leaves the others as seen');
select is((mend.preview('resolve', null, test.nth(1), true)).tasks, '{}', 'but a closed incident offers nothing anew');
select mend.redrive(array[test.id('b'), test.id('c')], canary => 1);
select is(test.agree('resolve'), '{}', 'a task that waits for a canary has been retried too');
select set_eq(
    $$select state from mend.tasks where awaits_redrive$$, '{dead}'::text[], 'and the view says that it waits'
);

select throws_ok(format($$select mend.preview('resolve', array[test.id('b')], seen => %L)$$, s), '22023', null, s)
from unnest(array['[]', '{"dead": 1}', '{"dead": ["x"]}']) as s;

select * from finish();
rollback;
