-- should_claim_again is true only when a crash suspect that the caller can see has cut a claim short.
begin;
select no_plan();
\ir ../access/tenants.psql

-- Each claim is rolled back, and the answer with it, as when a worker's transaction ends.
create function pg_temp.claim(login text, queue text) returns text
language sql as $$
    select test.answer(login, format('select key, mend.should_claim_again() from mend.claim(%L, 10)', queue));
$$;

select test.login('anywhere', 'worker'), test.queue('q', '0'), test.queue('retries', '0');
select mend.enqueue('retries', key => 'retry'), test.claim('retries'), test.fail('retry'), test.advance('1 s');
select is(pg_temp.claim('anywhere', 'retries'), 'retry false', 'an ordinary retry is no reason to claim again');

select mend.enqueue('q', key => 'a' || n, org => 'acme') from generate_series(1, 2) as n;
select test.claim('q'), test.poll('6 min'), test.advance('1 s');
select is(pg_temp.claim('anywhere', 'q'), 'a1 true', 'a suspect that comes alone is');
select is(pg_temp.claim('acme_admin', 'q'), 'a1 true', 'for its tenant too');

select mend.enqueue('q', key => 'g', org => 'globex', run_at => mend.now() - interval '1 hour');
select is(pg_temp.claim('anywhere', 'q'), 'g true', 'so are suspects that were skipped behind another task');
select is(pg_temp.claim('globex_admin', 'q'), 'g false', 'but not another tenant''s');

select * from finish();
rollback;
