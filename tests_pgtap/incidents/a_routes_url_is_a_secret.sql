-- Only the owner sets a route, a URL that cannot work is refused, and nothing shows a URL.
begin;
select no_plan();

select throws_like(
    $$select mend.set_route('default', 'https://example.com/hook')$$, 'pg_net is not installed%',
    'without pg_net, set_route says what is missing'
);
select is(mend.deliver_alerts()::text, '(0,0,0)', 'and deliver_alerts has nothing to do');
\ir pg_net.psql

select mend.set_route(target, url, reason => 'moved to ' || url)
from (
    values
    ('default', ' https://hooks.slack.com/services/T0/B0/s3cr3t '),
    (' Data Team', 'https://discord.com/api/webhooks/1/s3cr3t'),
    ('lead', 'HTTPS://API.telegram.org/bot1:s3cr3t/sendMessage?chat_id=-100'),
    ('on-call', 'https://events.eu.pagerduty.com/integration/s3cr3t/enqueue'),
    ('own', 'http://hooks.slack.com.example.com/s3cr3t')
) as r (target, url);
select mend.set_route('chat', 'https://chat.example.com/hooks/s3cr3t', ' Slack');
select is(
    array(select target || ' ' || format from mend.routes() order by target collate "C"),
    '{chat slack,data_team discord,default slack,lead telegram,on_call pagerduty,own json}',
    'the format is recognized from the host'
);

create function test.refusal(arguments text) returns text language plpgsql as $$
declare
    hint text;
begin
    execute format('select mend.set_route(%s)', arguments);
    return 'taken';
exception when invalid_parameter_value then
    get stacked diagnostics hint = pg_exception_hint;
    return sqlerrm || ' ' || hint;
end;
$$;
select ok(refusal like '%' || advice || '%' and refusal not like '%s3cr3t%', arguments || ' is refused: ' || refusal)
from (
    values
    ($$'default', 'slack://T0/B0/s3cr3t'$$, 'https://'),
    ($$'default', 'https://example.com/s3cr3t x'$$, 'no space'),
    ($$'default', null$$, 'https://'),
    ($$'default', 'https://example.com:99999/s3cr3t'$$, 'https://'),
    ($$'https://example.com/s3cr3t', 'default'$$, 'escalation target'),
    ($$'default', 'https://example.com', 'https://example.com/s3cr3t'$$, 'one of slack'),
    ($$'default', 'https://api.telegram.org/bot1:s3cr3t/sendMessage'$$, 'chat_id'),
    ($$'default', 'https://events.pagerduty.com/v2/enqueue?key=s3cr3t'$$, 'routing_key')
) as c (arguments, advice)
cross join lateral test.refusal(arguments) as refusal;

select is(count(*), 6::bigint, 'each route is audited') from mend.audit where action = 'set_route';
select is_empty($$select from mend.audit a where a::text like '%s3cr3t%'$$, 'without its URL');

create role test_service bypassrls;
select mend.grant_access('test_service', 'admin');
select is(has_table_privilege('test_service', 'mend._route', 'select'), false, 'no grantee may read the routes');
grant select on all tables in schema mend to test_service;
select is((select ok from mend.health() where name = 'privileges'), false, 'a GRANT by hand fails a check');
select mend.repair_privileges();
select is(has_table_privilege('test_service', 'mend._route', 'select'), false, 'and is repaired');

select mend.set_route('chat', 'https://example.com/new', reason => 'https://chat.example.com/hooks/s3cr3t leaked');
select mend.unset_route('chat', reason => 'https://example.com/new leaked too');
select is(count(*), 2::bigint, 'a reason does not show the former URL') from mend.audit where reason like '*** leaked%';
select is(mend.unset_route('DATA team'), true, 'a route is removed by any spelling of its name');
select is(mend.unset_route('data_team'), false, 'once');

select * from finish();
rollback;
