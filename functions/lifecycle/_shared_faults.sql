-- The successes after which `auth` and `quota` are shared faults, once these rulings are counted: five tasks have
-- failed since, and they are at least one to twenty of the tasks that ran beside them. A batch reports its failures
-- together, so five in a row say little by themselves.
create or replace function mend._shared_faults(q mend._queue, rulings mend._ruling[]) returns text[]
language plpgsql stable as $$
declare
    guess record;
    failed bigint;
    shared_after text[];
begin
    for guess in
        select r.after_success, count(*) as tasks, min((r.report).task_id) as task_id
        from unnest(rulings) r where r.is_own and r.after_success is not null group by 1
    loop
        failed := guess.tasks + (select count(*) from mend._failure f where f.after_success = guess.after_success);
        continue when failed < 5;
        if failed * 20 >= mend._ran_beside(q, guess.task_id) - guess.tasks then
            shared_after := shared_after || guess.after_success;
        end if;
    end loop;
    return shared_after;
end;
$$;
