-- How much a table's name and columns say that it holds jobs: `certain`, `likely`, or null for an ordinary table.
-- Only a table that is certain is ever offered a retry: to put a failed payment back could charge it again.
create or replace function mend._likeness(table_name text, columns jsonb) returns text
language plpgsql immutable as $$
declare
    words constant text[] := regexp_split_to_array(
        lower(regexp_replace(table_name collate "C", '([a-z])([A-Z])', e'\\1 \\2', 'g')), '[^a-z]+');
    last_word constant text := (array_remove(words, ''))[cardinality(array_remove(words, ''))];
    is_named constant boolean := last_word = any ('{job,jobs,task,tasks,queue,outbox,inbox}')
        or words && '{queue,outbox}';
    machinery constant bigint := (
        select count(*) from unnest('{attempts,lock,due_at,payload}'::text[]) r where columns ? r);
begin
    -- A record of past jobs, or a copy, has the columns of a job table and no worker.
    if last_word = any ('{archive,archived,history,log,logs,audit,backup,bak,old,copy,statistics,stats}')
        or words && '{archived}'
        or not (columns ? 'status' or columns ? 'failed_at' and columns ?| '{error,reason}')
    then
        return null;
    end if;
    return case
        when words && '{failed,dead}' and (is_named or columns ? 'error') then 'likely'
        when is_named and (columns ?| '{error,reason}' or machinery > 0) then 'certain'
        when columns ?& '{lock,error,attempts,payload}' then 'certain'
        when is_named or columns ? 'error' or machinery > 1 then 'likely'
    end;
end;
$$;
