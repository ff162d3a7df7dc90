begin;
select no_plan();

select mend.create_queue('q');
select count(mend.report_failure('q', n::text, '''plan''', error_type => 'KeyError', org => 'org' || n))
from generate_series(1, 100) as n;
select mend.report_failure('q', 'slow', 'HTTP 503'), mend.report_failure('q', 'dead', 'HTTP 404');

create function pg_temp.failing() returns text[] language sql as $$
    select array(
        select concat_ws(' ', f ->> 'tasks', f ->> 'orgs', f ->> 'message', f ->> 'is_partial')
        from jsonb_array_elements(mend.status() -> 'failing') as f);
$$;

select is(
    pg_temp.failing(), array['100 100 KeyError: ''plan'' false', '1 0 HTTP 503 false'],
    'causes show at once, but for those that have an incident'
);

select mend.report_success('q', 'slow'), mend.report_failure('q', '1', 'HTTP 502', org => 'org1');
select is(
    pg_temp.failing(), array['99 99 KeyError: ''plan'' false', '1 1 HTTP 502 false'],
    'only the last error of an open task counts'
);

select test.poll('2 hours');
select is(pg_temp.failing(), '{}', 'and only within the period');

select count(mend.report_failure('q', 'many' || n, 'HTTP 500')) from generate_series(1, 1100) as n;
select is(pg_temp.failing(), array['1001 0 HTTP 500 true'], 'a flood is counted in part, and says so');

select mend.create_queue('leased');
select mend.enqueue('leased');
select count(*) from mend.claim('leased');
select test.poll('1 hour');
select is((select rule from mend.failures where queue = 'leased'), 'given by pg_mend', 'no caller expired the lease');

select * from finish();
rollback;
