-- PostgREST makes [[1,2],[3,4]] an array of two dimensions, in which PostgreSQL counts four elements.
begin;
select no_plan();

select test.queue('q');
select throws_ok('select mend.' || call, '22023', format('bad %s: an array of 2 dimensions', argument), call)
from (
    values
    ('payloads', $$enqueue_many('q', '{{1,2},{3,4}}')$$),
    ('keys', $$enqueue_many('q', '{1,2}', '{{a},{b}}')$$),
    ('task_ids', $$release('{{1},{2}}', '{1,2}')$$),
    ('tokens', $$release('{1,2}', '{{1},{2}}')$$),
    ('results', $$complete_many('{1,2}', '{1,2}', '{{1},{2}}')$$),
    ('costs', $$complete_many('{1,2}', '{1,2}', costs => '{{1},{2}}')$$),
    ('messages', $$fail_many('{1,2}', '{1,2}', '{{a},{b}}')$$)
) as t (argument, call);

select mend.enqueue_many('q', array['[1,2]', '[3,4]']::jsonb[]);
select is(array(select payload::text from mend.claim('q', 9)), '{"[1, 2]","[3, 4]"}', 'a payload may be a JSON array');

select * from finish();
rollback;
