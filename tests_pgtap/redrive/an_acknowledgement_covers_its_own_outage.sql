-- Nobody is left thinking that an outage is in hand when it is not.
begin;
select no_plan();
\ir outage.psql

create function pg_temp.pages() returns text language sql as $$
    with sent as (select *, (select count(*) from mend.complete_many(task_ids, tokens)) as n from mend.claim_alerts())

    select coalesce(string_agg(body, ' | '), '') from sent where n > 0;
$$;

select mend.create_queue(q) from unnest('{old,tenant,cancelled,long,waves}'::text[]) as q;

select pg_temp.add('old', 1, '{a}'), pg_temp.exhaust('old'), pg_temp.pages();
select mend.acknowledge(incident_id) from mend.incidents;
select test.advance('2 days'), pg_temp.add('old', 8, '{b}'), pg_temp.exhaust('old');
select matches(pg_temp.pages(), 'old: Incident.*503', 'an old acknowledgement does not hide another org''s outage');
select pg_temp.calls('old', 20);
select is((select array_agg(org) from mend.dead_letters where queue = 'old'), '{a}', 'or keep it from healing');

create role a_operator;
select mend.grant_access('a_operator', 'operator', 'a'), pg_temp.add('tenant', 12, '{a,b}'), pg_temp.exhaust('tenant');
set session authorization a_operator;
select mend.acknowledge(incident_id) from mend.incidents where queue = 'tenant';
reset session authorization;
select pg_temp.calls('tenant', 20);
select results_eq(
    $$ select org, count(*) from mend.dead_letters where queue = 'tenant' group by org $$,
    $$ values ('a', 6::bigint) $$, 'a tenant takes over only its own tasks'
);

select pg_temp.add('cancelled', 20), pg_temp.exhaust('cancelled'), pg_temp.calls('cancelled', 8);
select mend.cancel_redrive(redrive_id) from mend.redrives where queue = 'cancelled' and state = 'releasing';
select pg_temp.calls('cancelled', 1);
select is(pg_temp.minutes_with_calls('cancelled', 45), '{}', 'a redrive that a person cancelled does not start again');
select isnt_empty($$ select from mend.dead_letters where queue = 'cancelled' $$, 'and leaves the rest dead');

select pg_temp.add('long', 5), pg_temp.exhaust('long'), pg_temp.calls('long', 8, 'HTTP 503'), pg_temp.pages();
select pg_temp.calls('long', 3, 'HTTP 503', '2 days');
select matches(pg_temp.pages(), 'long: Incident [0-9]+ is no longer tried', 'when the canaries stop, a person is told');
select pg_temp.calls('long', 3, 'HTTP 503', '1 hour');
select doesnt_match(pg_temp.pages(), 'long: Incident', 'once');

select pg_temp.add('waves', 6, '{first}'), pg_temp.exhaust('waves'), pg_temp.pages();
select pg_temp.add('waves', 50, '{second}'), pg_temp.exhaust('waves'), pg_temp.pages();
select pg_temp.calls('waves', 4);
select is(
    array(select org from mend.incidents where queue = 'waves' and closed_at is null), '{second}',
    'the incident that the page named closes first'
);
select doesnt_match(pg_temp.pages(), 'waves: Incident', 'which is no news while the rest are healing');
select pg_temp.calls('waves', 7, 'HTTP 503');
select matches(pg_temp.pages(), 'waves: Incident [0-9]+ is still open', 'but is once the healing has halted');

select * from finish();
rollback;
