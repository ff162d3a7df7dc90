-- Only a superuser can remove other roles' jobs, though a role with BYPASSRLS sees them too.
create or replace function mend._unschedule(for_everyone boolean) returns integer
language plpgsql as $$
declare
    removed integer := 0;
begin
    if has_schema_privilege(to_regnamespace('cron'), 'usage') then
        select count(cron.unschedule(j.jobid))::integer into removed from cron.job j
        where starts_with(j.jobname, 'pg_mend ') and j.database = current_database()
            and (for_everyone or j.username = current_user);
    end if;
    return removed;
end;
$$;
