-- Arguments of watch for a table with a status column, or null if none of its statuses is a failure.
-- `doubt` says why a retry might do harm, and `note` what had to be assumed.
create or replace function mend._guess_from_status(
    relation regclass, columns jsonb, is_certain boolean, out arguments jsonb, out doubt text, out note text
)
language plpgsql stable as $$
declare
    status constant text := quote_ident(columns ->> 'status');
    -- A domain over an enum cannot be compared with a literal.
    compared constant text := status || coalesce((
        select '::text' from pg_catalog.pg_attribute a join pg_catalog.pg_type t on t.oid = a.atttypid
        where a.attrelid = relation and a.attname = columns ->> 'status' and t.typtype = 'd' and t.typcategory = 'E'
    ), '');
    tests jsonb;
    s record;
    failed_when text;
begin
    with statuses as materialized (select * from mend._statuses_in(relation, columns ->> 'status')),
    meanings as (
        select
            m.meaning,
            format(case count(*) when 1 then '%s = %s' else '%s in (%s)' end,
                compared, string_agg(quote_literal(m.spelling), ', ')) as test
        from statuses x
        -- A table that counts attempts and has a word for giving up means by "failed" that it will try again.
        cross join lateral (values (x.spelling, case
            when x.meaning = 'dead' then 'failed'
            when x.meaning = 'failed' and columns ? 'attempts' and exists (select from statuses where meaning = 'dead')
                then 'retrying'
            else x.meaning
        end)) m (spelling, meaning)
        where x.meaning is not null
        group by m.meaning
    )
    select
        (select coalesce(jsonb_object_agg(meaning, test), '{}') from meanings) as tests,
        coalesce(bool_or(is_listed), false) as is_closed,
        string_agg(quote_literal(spelling), ', ') filter (where meaning is null) as unknown,
        coalesce(
            min(spelling) filter (where meaning = 'waiting' and is_default),
            case when count(*) filter (where meaning = 'waiting') = 1
                then min(spelling) filter (where meaning = 'waiting') end) as waiting
    into s from statuses;
    tests := s.tests;

    failed_when := tests ->> 'failed';
    if failed_when is null and is_certain and not s.is_closed and s.unknown is null then
        failed_when := format($sql$lower(%s) in ('failed', 'error')$sql$, status);
        note := 'No row has failed yet, so the words in failed_when are a guess.';
    elsif failed_when is null then
        return;
    end if;

    arguments := jsonb_build_object(
        'failed_when', failed_when, 'done_when', tests ->> 'done', 'cancelled_when', tests ->> 'cancelled',
        'retry_set', status || ' = ' || quote_literal(s.waiting));
    if s.waiting is null then
        doubt := 'it is not plain which status makes a job run again';
    elsif tests ? 'retrying' then
        note := 'Only rows that the application has given up on count. Its own retries are left to it.';
    end if;

    if tests ? 'done' then
        return;
    elsif s.unknown is not null then
        doubt := coalesce(doubt, 'it is not plain which status means success');
    elsif s.is_closed then
        -- With no status for success, a job that succeeds can only be deleted.
        arguments := arguments || '{"deleted_means": "done"}';
    else
        arguments := arguments || jsonb_build_object(
            'done_when', format($sql$lower(%s) in ('done', 'completed', 'succeeded')$sql$, status));
        note := case when note is null or tests ? 'failed'
            then concat_ws(' ', note, 'No row has succeeded yet, so the words in done_when are a guess.')
            else 'No row has ended yet, so the words in failed_when and done_when are a guess.' end;
    end if;
end;
$$;
