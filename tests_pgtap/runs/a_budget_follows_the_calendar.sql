-- With a time zone.
begin;
select no_plan();

-- When the period that holds `moment` began.
create function began(per interval, time_zone text, moment timestamptz) returns timestamptz
language plpgsql as $$
begin
    perform mend.unset_budget('stories'), mend.set_budget('stories', 1, per, time_zone => time_zone);
    return (select mend._period_start(b, moment) from mend._budget b);
end;
$$;

select test.stories(9);
select is(began(c.per::interval, c.time_zone, c.moment::timestamptz), c.expected::timestamptz, c.what)
from (
    values
    ('1 day', 'asia/tokyo', '2027-01-05 23:59+09', '2027-01-05 00:00+09', 'a day begins at midnight'),
    ('1 day', 'America/New_York', '2027-03-14 23:30-04', '2027-03-14 00:00-05', 'a day of 23 hours'),
    ('24 hours', 'America/New_York', '2027-11-07 23:30-05', '2027-11-07 00:00-04', 'a day of 25 hours'),
    ('1 day', 'America/Havana', '2024-11-03 00:30-04', '2024-11-03 00:00-04', 'a day with two midnights'),
    ('1 day', 'America/Havana', '2024-03-10 01:30-04', '2024-03-10 01:00-04', 'a day with none'),
    ('1 hour', 'America/New_York', '2027-11-07 01:30-04', '2027-11-07 01:00-04', 'an hour that comes twice'),
    ('6 hours', 'Asia/Kolkata', '2027-01-05 13:00+05:30', '2027-01-05 12:00+05:30', 'a part of a day'),
    ('1 week', 'Europe/Berlin', '2027-03-28 23:00+02', '2027-03-22 00:00+01', 'a week begins on Monday'),
    ('1 month', 'Europe/Berlin', '2027-03-31 23:00+02', '2027-03-01 00:00+01', 'a month is not 30 days'),
    ('3 months', 'UTC', '2027-06-30 12:00+00', '2027-04-01 00:00+00', 'a quarter'),
    ('1 year', 'UTC', '2028-12-31 23:00+00', '2028-01-01 00:00+00', 'a leap year')
) as c (per, time_zone, moment, expected, what);

select
    throws_ok(
        format($$ select mend.set_budget('stories', 1, '1 day', time_zone => %L) $$, z),
        '22023', format('bad time_zone: %L', z), format('%L is no zone', z)
    )
from unnest('{Mars/Olympus,"",+02,UTC+3,CET}'::text[]) as z;
select
    throws_ok(
        format($$ select mend.set_budget('stories', 1, %L, time_zone => 'UTC') $$, p),
        '22023', null, p || ' is no period of the calendar'
    )
from unnest('{20 hours,1 month 1 day,30 seconds,0,-1 day}'::text[]) as p;

select mend.unset_budget('stories'), mend.set_budget('stories', 2, '1 day', time_zone => 'Asia/Tokyo');
select test.advance(date_trunc('day', mend.now(), 'Asia/Tokyo') + interval '47:59' - mend.now());
select test.complete(k) from unnest(test.items(run => mend.start_run('stories', item_cost => 1))) as k;
select is(test.items(), '{}', 'the day''s budget is spent');
select mend.set_budget('stories', 3, '1 day'), test.advance('1 min');
select is(test.items(), '{3,4,5}', 'it is whole again at midnight, and a new amount keeps the zone');

select * from finish();
rollback;
