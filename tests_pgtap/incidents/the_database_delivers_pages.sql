-- deliver_alerts, with the test playing pg_net's worker.
begin;
select no_plan();
\ir pg_net.psql

-- Answers every queued request, and returns them.
create function test.answer(status integer, error text default null) returns table (url text, body jsonb)
language sql as $$
    with taken as (delete from net.http_request_queue returning *),
    answered as (
        insert into net._http_response (id, status_code, content, error_msg) select id, status, url, error from taken)
    select url, convert_from(body, 'UTF8')::jsonb from taken order by id;
$$;
create function test.round(later interval default '0') returns text language sql as $$
    select test.poll(later);
    select mend.deliver_alerts()::text;
$$;
create function test.last_error() returns text language sql as $$
    select message from mend.failures where queue = 'mend.alerts' order by failed_at desc, seq desc limit 1;
$$;

select test.queue('q'), test.bury('q', 'a', 'disk <!channel> & *fire* @here password=hunter2');
select is(test.round(), '(0,0,0)', 'with no route, the alerts are left for another reader');

select mend.set_route('lead', 'https://example.com/s3cr3t');
select is(test.round(), '(0,0,1)', 'a page with no route fails');
select is(test.last_error(), 'no route for target owner', 'and says so');

select mend.set_route('default', 'https://hooks.slack.com/services/s3cr3t');
select is(test.round('1 min'), '(1,0,0)', 'it is tried again');
select is(test.round('1 min'), '(0,0,0)', 'and not again while its answer is awaited');
select
    matches(
        body ->> 'text',
        e'^pg_mend: incident in q\nq: Incident \\d+ is open: disk &lt;!channel&gt; &amp; \\*fire\\* @.here '
        || e'password=\\*{3}'
        || e'\n1 task.*\npg-mend incident \\d+$',
        'Slack gets the page as plain text'
    )
from test.answer(404);
select is(test.round(), '(0,0,1)', 'only a 2xx is a delivery');
select is(test.last_error(), 'delivery to route default failed: HTTP 404', 'the status is kept');

select is(test.round('2 min'), '(1,0,0)', 'even a 404 is tried again');
select test.answer(null, 'could not reach https://hooks.slack.com/services/s3cr3t'), test.round();
select is(test.round('3 min'), '(1,0,0)', 'so is a failed connection');
select is(test.round('5 min'), '(0,0,1)', 'a request that nobody answers fails');
select matches(test.last_error(), 'pg_net.database_name', 'with the likely cause');
select is_empty('select from net.http_request_queue', 'and will not be sent later');

select is(test.round('10 min'), '(1,0,0)', 'the page goes out once more');
select is((select ok from mend.health() where name = 'alerts'), false, 'all this while it is owed');
select test.answer(200);
truncate mend._request;
select is(test.round(), '(0,0,1)', 'after a crash, an answer with the same id proves nothing');

create or replace function net.http_post(
    url text, body jsonb default '{}', params jsonb default '{}', headers jsonb default '{}',
    timeout_milliseconds integer default 5000
) returns bigint language sql as $$
    select (case when url like '%slack%' then url end)::bigint;
    insert into net.http_request_queue (url, body) values (url, convert_to(body::text, 'UTF8')) returning id;
$$;
select is(test.round('20 min'), '(0,0,1)', 'an error of pg_net''s fails the page');
select is_empty($$select from mend.failures f where f::text like '%s3cr3t%'$$, 'no failure shows the URL');

select mend.set_route('default', 'https://events.pagerduty.com/integration/KEY/enqueue'), test.round('1 hour');
create table opened as select * from test.answer(202);
select results_eq(
    $$select url, body ->> 'routing_key', body ->> 'event_action', body #>> '{payload,severity}' from opened$$,
    $$values ('https://events.pagerduty.com/v2/enqueue', 'KEY', 'trigger', 'critical')$$, 'PagerDuty gets an event'
);
select matches(body #>> '{payload,summary}', e'^pg_mend: incident in q\nq: .*Tried: ', 'with the page') from opened;
select mend.resolve(array[test.id('a')]);
select test.round('1 hour');
select is((select ok from mend.health() where name = 'alerts'), true, 'an answer is settled however late');
select test.round();
select results_eq(
    $$select body ->> 'event_action', body ->> 'dedup_key' from test.answer(202)$$,
    $$select 'resolve', body ->> 'dedup_key' from opened$$, 'and a trouble that ended meanwhile is closed there'
);
select is(test.round(), '(0,1,0)', 'nothing else is sent');
select is_empty('select from mend._request', 'or kept');

select test.bury('q', word, 'no ' || word || repeat(' é', 2000))
from unnest('{ink,paper,toner,glue,tape,string,wax}'::text[]) as word;
select is(test.round(), '(7,0,0)', 'seven causes');
select results_eq(
    $$select count(distinct body ->> 'dedup_key'),
        bool_and(octet_length(body #>> '{payload,summary}') <= 1024 and body::text ~ 'pg-mend incident')
    from test.answer(202)$$,
    'values (7::bigint, true)', 'are seven events, and no digest'
);

select mend.pause('q'), test.round(), test.round('1 day'), test.round('1 min');
select is_empty($$select from test.answer(202) where body::text like '%pause%'$$, 'a pager gets no reminder');
select is(count(*), 1::bigint, 'which counts as delivered') from mend.tasks
where payload ->> 'kind' = 'pause_reminder' and state = 'succeeded';
select test.round();

select mend.set_route('default', 'https://example.com/hook'), mend.set_dashboard_url('https://mend.example.com');
select mend.set_route('Data Team', 'https://discord.com/api/webhooks/1/x?thread_id=2');
select mend.set_route('lead', 'https://api.telegram.org/bot1:x/sendMessage?chat_id=%40ops');
select mend.create_queue('data', owner => 'data-team'), test.queue('led'), mend.set_escalation('led', '{lead}');
select test.bury('data', word, 'no [' || word || '](x)' || repeat(' _', 300))
from unnest('{ink,paper,toner,glue,tape,string,wax}'::text[]) as word;
select test.queue('rest'), test.bury('led', 'b'), test.bury('rest', 'c', org => 'acme'), test.round();
create table sent as select * from test.answer(204);
select results_eq(
    $$select url, length(body ->> 'content') <= 2000, body -> 'allowed_mentions',
        body ->> 'content' ~ '^pg\\_mend: 7 alerts\ndata: .*no \\\[ink\\\]\(x\) \\_.* [.]{3}\nhttps://mend.example.com/$'
    from sent where url like '%discord%'$$,
    $$values ('https://discord.com/api/webhooks/1/x?thread_id=2&wait=true', true, '{"parse": []}'::jsonb, true)$$,
    'an owner''s route gets a digest, escaped and cut for Discord, with its link'
);
select results_eq(
    $$select body ->> 'chat_id', body ->> 'text' like 'pg_mend: incident in led%'
    from sent where url like '%telegram%'$$,
    $$values ('@ops', true)$$, 'a target has its route'
);
select results_eq(
    $$select body - '{body,task_ids,page_key}'::text[],
        body ->> 'page_key' = mend.page_key((body #> '{task_ids,0}')::int)
    from sent where url like '%/hook'$$,
    $$values ('{"title": "pg_mend: incident in rest", "kind": "incident", "severity": "failure", "target": "owner",
        "owner": null, "org": "acme"}'::jsonb, true)$$,
    'and the rest take the default'
);

select test.round(), test.advance('10 min'), mend.deliver_alerts();
select is(test.round(), '(0,0,0)', 'a poller that starts just after the delivery job is not reported');
select test.advance('10 min'), mend.deliver_alerts(), mend.deliver_alerts();
select matches(body ->> 'body', 'mend.poll is not running', 'a dead poller is reported') from test.answer(200);

select test.round(), test.round();
select test.answer(200);
select test.queue('slow'), test.bury('slow', 'd'), test.round();
select test.answer(200);
update net._http_response set headers = '{"Location": "https://example.com/login"}';
select is(test.round(), '(0,0,1)', 'a 200 at the end of a redirect is no delivery');
select matches(test.last_error(), 'redirects', 'and the failure says so');
select mend.resolve(array[test.id('d')]), test.round('1 min'), test.round('1 min');
select test.answer(200);

create function test.after_an_answer(key text, status integer, error text) returns text[] language sql as $$
    select test.bury('slow', key, 'no ' || key), test.round();
    select test.answer(status, error);
    select test.round(), mend.resolve(array[test.id(key)]), test.round('1 min'), test.round('1 min');
    select array(select body ->> 'kind' from test.answer(200));
$$;
select is(test.after_an_answer('coal', null, 'Timeout reached'), '{incident_closed}', 'a page may arrive and time out');
select is(test.after_an_answer('salt', 404, null), '{}', 'one that was refused needs no all-clear');

select * from finish();
rollback;
