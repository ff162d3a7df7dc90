-- Reads again, with the caller's rights, the versions of rows whose attempts have ended, so that what the job wrote
-- to them is no news. The calls that end an attempt cannot: they have the owner's rights, or never come.
create or replace function mend._reread_versions(run bigint) returns void
language plpgsql set datestyle = 'ISO' set intervalstyle = 'postgres' as $$
declare
    ended constant mend._ended := mend._ended_items(run);
begin
    if ended.task_ids is not null then
        perform mend._settle_versions(
            run, ended.task_ids, mend._by_key(ended.source, ended.org, ended.keys, whole_row => false));
    end if;
end;
$$;
