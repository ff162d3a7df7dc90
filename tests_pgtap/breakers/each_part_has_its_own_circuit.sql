-- `per`, and what a breaker narrows down to without it.
begin;
select no_plan();

create function pg_temp.fail_five(queue text, org text, site text default null) returns void language sql as $$
    select mend.enqueue(queue, key => concat(queue, org, site, n), org => org, site => site)
    from generate_series(1, 5) as n;
    select test.fail(key, 'HTTP 503') from unnest(test.claim(queue)) as key;
$$;
create function pg_temp.serves(queue text, org text, site text default null) returns boolean language sql as $$
    select mend.enqueue(queue, org => org, site => site);
    select exists (select from mend.claim(queue, 100));
$$;

select test.queue('plain', '1 hour'), mend.set_breaker('plain');
select pg_temp.fail_five('plain', 'a');
select ok(not pg_temp.serves('plain', 'a'), 'an org that is down is held');
select pg_temp.fail_five('plain', 'b');
select is(
    array(select org from mend.breakers where state = 'open' order by org), '{a,b}', 'two have a circuit each'
);
select pg_temp.fail_five('plain', 'c');
select ok(not pg_temp.serves('plain', 'd'), 'three with no success between them are an outage for everyone');
select test.advance('1 min');
select is(
    (select count(*) from mend.claim('plain', 100) inner join mend.tasks as t using (task_id) where t.org = 'd'),
    1::bigint, 'whose probe is not used up by the orgs that have their own'
);

select test.queue('orgs', '1 hour'), mend.set_breaker('orgs', per => 'org');
select pg_temp.fail_five('orgs', org) from unnest('{a,b,c}'::text[]) as org;
select ok(not pg_temp.serves('orgs', 'c'), 'per org, each that is down is held');
select ok(pg_temp.serves('orgs', 'd'), 'and never the rest');

select test.queue('sites', '1 hour'), mend.set_breaker('sites', per => 'site');
select pg_temp.fail_five('sites', 'a', 'north');
select ok(not pg_temp.serves('sites', 'a', 'north'), 'per site, the one that is down is held');
select ok(pg_temp.serves('sites', 'a', 'south'), 'but not the rest of its org');

select * from finish();
rollback;
