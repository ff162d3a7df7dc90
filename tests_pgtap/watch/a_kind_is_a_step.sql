begin;
select no_plan();

select test.outbox($$ kind_from => 'kind' $$);
update outbox set kind = case when id < 5 then 'mail' else 'thumbnail' end;
select mend.set_policy('outbox', step => 'mail', delay => '1 min');
select mend.set_breaker('outbox', step => 'mail', failures => 3, open_for => '10 min');

select test.give_up('{1,2,3,5}', 'timed out');
select test.poll();
select is(array[test.wait('1'), test.wait('5')], '{1 min,2 min}', 'a policy can name a kind');
select test.poll('2 min');
select is(test.given_up(), '{1,2,3}', 'and a breaker holds only that kind');
update outbox set sent_at = now() where id = 5;
select test.poll('8 min');
select is(cardinality(test.given_up()), 2, 'until it admits one probe, which another kind''s success does not replace');
update outbox set sent_at = now() where id < 4 and gave_up_at is null;
select test.poll('10 min');
select is(test.given_up(), '{}', 'and the probe''s success lets the rest go');

select * from finish();
rollback;
