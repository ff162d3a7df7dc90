-- pg_cron shows other roles' jobs only to a superuser.
create or replace function mend._unschedule(for_everyone boolean) returns integer
language plpgsql as $$
declare
    removed integer := 0;
begin
    if has_schema_privilege(to_regnamespace('cron'), 'usage') then
        select count(cron.unschedule(j.jobid))::integer into removed from cron.job j
        where j.jobname like e'pg\\_mend %' and j.database = current_database()
            and (for_everyone or j.username = current_user);
    end if;
    return removed;
end;
$$;
