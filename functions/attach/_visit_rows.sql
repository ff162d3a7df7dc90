-- Goes to the rows of some tasks or sightings, to `check` on them, `read` their details or `put_back` those that
-- have failed, and sorts them by what it finds. To the findings of mend._find_rows it adds `put_back`, `locked`
-- and `refused`.
--
-- If a row raises or keeps it waiting, the batch is halved until that row stands alone, and the others go on.
create or replace function mend._visit_rows(t mend._table, due mend._due, purpose text, give_up_at timestamptz)
returns table (finding text, ids bigint[], details mend._details[], code text, message text)
language plpgsql as $$
declare
    size constant integer := cardinality(due.task_ids);
    half constant integer := size / 2;
    put_back bigint[] := array[]::bigint[];
    findings mend._finding[];
begin
    if purpose = 'put_back' and mend._has_refused_enough() then
        return;
    end if;

    -- mend._rows_with can have an arm for each row of such a table, and every row is tested against them all.
    -- And the keys that mend._put_back has locked must fit in a hash table.
    if size <= (case when cardinality(t.key_parts) = 1 and (t.watch).org_from is null then 10000 else 500 end) then
        begin
            if purpose = 'put_back' then
                put_back := mend._put_back(t, due);
            end if;
            if cardinality(put_back) = size and (t.watch).stuck_after is null then
                return query select 'put_back', put_back, null::mend._details[], null, null;
                return;
            end if;
            findings := array(select f from mend._find_rows(t, due, purpose = 'read', put_back) f);
        exception
            when connection_exception or insufficient_resources or read_only_sql_transaction then
                raise;
            when lock_not_available or transaction_rollback then
                -- At READ COMMITTED a 40001 comes from a foreign server, and is one more way to be locked.
                if purpose <> 'put_back' or sqlstate = '40001'
                    and current_setting('transaction_isolation') <> 'read committed'
                then
                    raise;
                end if;
                perform set_config('mend.lock_timeouts', (mend._lock_timeouts() + 1)::text, true);
                if size = 1 or mend._lock_timeouts() > 32 or clock_timestamp() > give_up_at then
                    findings := array[row('locked', due.task_ids, null)::mend._finding];
                end if;
            when others or assert_failure then
                perform set_config('mend.refusals', (current_setting('mend.refusals')::integer + 1)::text, true)
                where purpose = 'put_back';
                if size = 1 then
                    return query select 'refused', due.task_ids, null::mend._details[], sqlstate, sqlerrm;
                    return;
                end if;
        end;
    end if;

    if findings is not null then
        return query
        select
            case when f.finding = 'failed' and purpose = 'put_back' then 'locked' else f.finding end,
            f.ids, f.details, null, null
        from unnest(findings) f;
        return;
    end if;

    return query
    select * from mend._visit_rows(t, (due.task_ids[1:half], due.keys[1:half], due.orgs[1:half]), purpose, give_up_at)
    union all
    select * from mend._visit_rows(
        t, (due.task_ids[half + 1:], due.keys[half + 1:], due.orgs[half + 1:]), purpose, give_up_at);
end;
$$;
