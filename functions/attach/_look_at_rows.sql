-- Puts due rows back, unless they are `overdue`, and sorts the tasks by what became of their rows.
-- If a row raises, the batch is halved until that row stands alone, and the others go on.
create or replace function mend._look_at_rows(s mend._source, due mend._due, overdue boolean)
returns table (finding text, task_ids bigint[], code text, message text)
language plpgsql as $$
declare
    size constant integer := cardinality(due.task_ids);
    half constant integer := size / 2;
    put_back bigint[] := array[]::bigint[];
    findings text[];
    ids bigint[];
begin
    begin
        if not overdue then
            put_back := mend._put_back(s, due);
        end if;
        if cardinality(put_back) < size then
            select * into ids, findings from mend._find_rows(s, due, but => put_back);
        end if;
    exception
        when lock_not_available or transaction_rollback or read_only_sql_transaction then
            raise;
        when others or assert_failure then
            if size = 1 then
                return query select 'refused', due.task_ids, sqlstate, sqlerrm;
            else
                return query
                select * from mend._look_at_rows(s, (due.task_ids[1:half], due.keys[1:half], due.orgs[1:half]), overdue)
                union all
                select * from mend._look_at_rows(
                    s, (due.task_ids[half + 1:], due.keys[half + 1:], due.orgs[half + 1:]), overdue);
            end if;
            return;
    end;

    return query
    select 'put_back', put_back, null, null where put_back <> '{}'
    union all
    select u.finding, array_agg(u.id), null, null from unnest(ids, findings) u (id, finding) group by u.finding;
end;
$$;
