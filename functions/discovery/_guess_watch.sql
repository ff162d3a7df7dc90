-- Arguments of watch for a table of no known library, or null if nothing in it says that a row has failed.
-- `doubt` says why a retry might do harm, and `note` what had to be assumed.
create or replace function mend._guess_watch(
    relation regclass, columns jsonb, is_certain boolean, out arguments jsonb, out doubt text, out note text
)
language plpgsql stable as $$
declare
    named constant jsonb := (
        select jsonb_object_agg(c.key, quote_ident(c.value)) from jsonb_each_text(columns - 'cleared') c);
    unique_key record;
begin
    if columns ? 'status' then
        select g.* into arguments, doubt, note
        from mend._guess_from_status(relation, columns, is_certain and not columns ? 'failed_at') g;
    end if;
    if arguments is null and columns ? 'failed_at' then
        arguments := jsonb_build_object(
            'failed_when', (named ->> 'failed_at') || ' is not null',
            'done_when', coalesce(
                (named ->> 'succeeded_at') || ' is not null',
                (named ->> 'ended_at') || ' is not null and ' || (named ->> 'failed_at') || ' is null'));
        if columns ? 'status' or arguments ->> 'done_when' is null
            or not (columns -> 'cleared') ? (columns ->> 'failed_at')
        then
            doubt := 'it is not plain what makes a job run again';
        end if;
    elsif arguments is null then
        return;
    end if;

    select i.indisprimary, string_agg(quote_ident(a.attname), ', ' order by k.place) as key into unique_key
    from pg_catalog.pg_index i
    cross join unnest((i.indkey::smallint[])[0:i.indnkeyatts - 1]) with ordinality k (attnum, place)
    join pg_catalog.pg_attribute a on (a.attrelid, a.attnum) = (i.indrelid, k.attnum)
    where i.indrelid = relation and i.indisunique and i.indisvalid and i.indpred is null and i.indexprs is null
    group by i.indexrelid, i.indisprimary
    having bool_and(a.attnotnull)
    order by i.indisprimary desc, i.indexrelid limit 1;
    if not found then
        doubt := coalesce(doubt, 'no unique index tells its rows apart');
    end if;

    arguments := jsonb_strip_nulls(arguments || jsonb_build_object(
        'key_from', case when not unique_key.indisprimary then unique_key.key end,
        'failed_since', named ->> 'failed_at',
        'error_from', coalesce(named ->> 'error', named ->> 'reason'),
        'error_type_from', named ->> 'error_type',
        'http_status_from', named ->> 'http_status',
        'traceback_from', named ->> 'traceback',
        'kind_from', named ->> 'kind',
        'retry_set', case when doubt is null then concat_ws(', ',
            arguments ->> 'retry_set',
            (select string_agg(format('%I = null', c), ', ') from jsonb_array_elements_text(columns -> 'cleared') c),
            -- A worker may pass over a row whose attempts are used up, so it gets one more.
            case
                when columns ?& '{attempts,max_attempts}'
                    then format('%1$s = greatest(%1$s, %2$s + 1)', named ->> 'max_attempts', named ->> 'attempts')
                when columns ? 'attempts' then format('%1$s = greatest(%1$s - 1, 0)', named ->> 'attempts')
            end)
        end));
    if not is_certain then
        doubt := coalesce(doubt, 'its rows may not be jobs that are safe to run again');
    end if;
end;
$$;
