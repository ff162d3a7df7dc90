-- What has become of some rows: `failed` (or stuck), `done`, `cancelled`, `moved_on`, `gone` or `gone_as_done`.
-- Those just `put_back` are only that. The details have only the mark, unless `in_full`.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._find_rows(t mend._table, due mend._due, in_full boolean, put_back bigint[])
returns setof mend._finding
language plpgsql stable as $$
declare
    w constant mend._watch := t.watch;
    row_join constant record := mend._row_join(t);
    if_missing constant text := case
        -- It may still be there, behind a row policy.
        when row_security_active(t.relation) then quote_literal('moved_on')
        else format(
            $sql$case when %s = 'done' then 'gone_as_done' else 'gone' end$sql$,
            mend._expression(replace(w.deleted_from, '{key}', 'd.key'), 'text', quote_nullable(w.deleted_means)))
    end;
    said constant text[] := case when in_full then array[
        w.error_from, w.error_type_from, w.http_status_from, w.traceback_from, w.title_from, w.owner_from, w.kind_from
    ] end;
begin
    -- Each piece of SQL comes quoted from the function that makes it, or is the caller's own.
    perform 'pragma:disable:security_warnings';
    return query execute format(
        $sql$
        with r as materialized (
            select %3$s, %4$s as mark, %5$s as is_stuck,
                case
                    when %6$s then 'done'
                    when %7$s or %8$s is not true then 'cancelled'
                    when %9$s or %5$s then 'failed'
                    else 'moved_on'
                end as finding,
                %10$s as message, %11$s as error_type, %12$s as http_status, %13$s as traceback, %14$s as title,
                %15$s as owner, %16$s as kind
            from %1$s where %2$s
        ),
        each_task as (
            -- Of several rows with one key, the latest failure speaks for all.
            select distinct on (d.id) d.id,
                case
                    when d.id = any ($5) then 'put_back'
                    when r.finding is null then %18$s
                    -- It has been given to another org, whose failure it is.
                    when r.finding = 'failed' and $4 and r.org is distinct from d.org then 'cancelled'
                    else r.finding
                end as finding,
                row(
                    r.mark, r.is_stuck, nullif(r.message, ''), nullif(r.error_type, ''),
                    substring(r.http_status from '^ *([0-9]{3}) *$')::integer, nullif(r.traceback, ''),
                    nullif(r.title, ''), nullif(r.owner, ''), r.kind
                )::mend._details as details
            from %17$s
            order by d.id, r.finding = 'failed' desc, r.finding = 'done' desc, r.mark desc nulls last
            offset 0
        )
        select finding, array_agg(id), array_agg(details) from each_task where id is not null group by finding
        $sql$,
        t.relation, mend._rows_with(t, due.keys, null), row_join.columns, t.mark, t.is_stuck,
        mend._expression(w.done_when, 'boolean'), mend._expression(w.cancelled_when, 'boolean'),
        mend._expression(w.only_when, 'boolean', 'true'), t.is_failed,
        mend._expression(said[1], 'text'), mend._expression(said[2], 'text'), mend._expression(said[3], 'text'),
        mend._expression(said[4], 'text'), mend._expression(said[5], 'text'), mend._expression(said[6], 'text'),
        mend._name_from(said[7]), row_join.joined, if_missing)
    using due.task_ids, due.keys, due.orgs, w.org_from is not null, put_back;
end;
$$;
