-- Not for gateways: it reads every table that its caller can.
create or replace function mend.discover()
returns table (source text, preset text, failed_rows bigint, statement text)
language plpgsql as $$
begin
    return query
    select s.source, s.preset, s.failed_rows, case
        when s.queue is not null then mend._watch_statement(s.queue, s.source, s.arguments, is_folded => false)
        -- A line break in a name would end the comment.
        else '-- ' || translate(
            coalesce('Already followed by queue ' || nullif(array_to_string(s.watched_by, ', '), '') || '.', s.problem),
            e'\n\r', '  ')
    end
    from mend._survey(null, null) s
    where s.is_readable;
end;
$$;

comment on function mend.discover is
'Each table that you can read and that is a known library''s or plainly a job table, with the statement that '
'watches it. Where a retry might do harm, the statement only observes. For a table that is already watched or '
'attached, or that pg_mend cannot make out, it is an SQL comment that says so. `failed_rows` is null where they '
'could not be counted, as in a locked table. It runs with your rights and changes nothing.';
