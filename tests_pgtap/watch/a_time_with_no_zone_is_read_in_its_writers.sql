begin;
select no_plan();

set local timezone = 'America/Los_Angeles';
create table outbox (
    id integer primary key, sent_at timestamptz, gave_up_at timestamp, is_cancelled boolean, last_error text
);
select test.outbox($$ failed_since => 'gave_up_at' $$);
select mend.set_policy('outbox', max_age => '6 hours');

create function pg_temp.give_up(job integer, zone text) returns void
language sql as $$
    update outbox set gave_up_at = mend.now() at time zone zone, last_error = 'boom' where id = job;
$$;

select test.poll('1 min');
select pg_temp.give_up(1, 'UTC'), pg_temp.give_up(2, 'America/Los_Angeles'), pg_temp.give_up(3, 'Asia/Tokyo');
select pg_temp.give_up(4, 'America/New_York');
select test.poll('10 s');
select test.poll('5 min');
select ok(1 <> all (test.given_up()), 'a failure written in UTC is retried');
select ok(2 <> all (test.given_up()), 'so is one written in the zone of whoever registered the table');
select ok(3 <> all (test.given_up()), 'and one from a third zone that no reading puts before the registration');
select is(test.given_up(), '{4}', 'one that may be from before the registration is left');
select alike(
    (select note from mend.dead_letters where key = '4'), '%no zone%AT TIME ZONE%', 'and a person is told what to give'
);

-- Read as UTC, this row failed an hour before the poller came back.
select pg_temp.give_up(5, 'Asia/Tokyo');
select test.poll('10 hours');
select test.poll('5 min');
select is(test.given_up(), '{4,5}', 'a zone ahead of UTC does not make a failure younger than max_age');
select is(test.state('5'), 'dead', 'so a person hears of it');

select * from finish();
rollback;
