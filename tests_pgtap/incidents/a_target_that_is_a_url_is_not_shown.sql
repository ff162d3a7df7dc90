-- A target is meant to be a name, but someone may give a service's URL, whose token has no shape that `mask` knows.
begin;
select plan(4);

select test.queue('q'), mend.set_escalation('q', '{ann,slack://Tabc/Bdef/opensesame}', after => '1 hour');
select mend.report_failure('q', 'k', 'boom', class => 'permanent');
select matches((test.pages())[1], 'it goes to slack in 1 h', 'a page names the next target by its scheme');

select test.poll('1 hour');
select matches((select body from mend.claim_alerts()), 'is escalated to slack: boom', 'as does the page to it');
select matches(mend.incident(test.incident()) ->> 'summary', 'with slack\. Its', 'and the summary of the incident');
select matches((select string_agg(e::text, '') from mend.explain(test.id('k')) as e), 'with slack\.', 'and explain');

select * from finish();
rollback;
