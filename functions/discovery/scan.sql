-- Not for gateways: it reads every table that its caller can.
create or replace function mend.scan(only_table regclass default null, max_rows integer default 10000)
returns table (
    source text, preset text, watched_by text[], failed_rows bigint, grouped_rows bigint, causes jsonb, retry boolean,
    notes text[], problem text, statement text
)
language plpgsql as $$
declare
    s record;
begin
    perform mend._require(coalesce(max_rows > 0, false), 'max_rows', max_rows::text, 'at least 1');

    for s in select * from mend._survey(only_table, max_rows) loop
        if only_table is not null and not s.is_readable then
            raise exception 'role % may not read %', quote_ident(current_user), s.source
                using errcode = '42501', hint = 'It takes USAGE on the schema and SELECT on the table.';
        end if;
        return query select
            s.source, s.preset, s.watched_by, s.failed_rows,
            (select coalesce(sum((c ->> 'rows')::bigint), 0)::bigint from jsonb_array_elements(s.causes) c),
            coalesce(s.causes, '[]'), s.retry, s.notes, s.problem,
            case when s.queue is not null then mend._watch_statement(s.queue, s.source, s.arguments, true) end;
    end loop;

    if only_table is not null and not found then
        raise exception '% has no status or time that says a row has failed', only_table
            using errcode = '22023', hint = 'If it is a job table, describe it to mend.watch with failed_when.';
    end if;
end;
$$;

comment on function mend.scan is
'What `discover` finds, or `only_table`, with the newest `max_rows` failed rows of each grouped by cause. '
'`grouped_rows` says how many that was. `causes` is an array, the commonest first, of `fingerprint`, `kind`, '
'`class`, `rows`, `first_at`, `last_at`, `age`, a masked `example` with its `headline`, `error_type` and '
'`http_status`, and the `plan` for the next such failure. `statement` fits in 80 columns, and is null if the table is '
'`watched_by` a queue or a `problem` prevents one. It runs with your rights and changes nothing.';
