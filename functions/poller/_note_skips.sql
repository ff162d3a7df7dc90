-- Remembers what this login's poll had to skip, or null for nothing. See mend._stalled_poller.
create or replace function mend._note_skips(parts text) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
begin
    perform mend._require_scopes('worker');
    update mend._poller p
    set skipped = mend._clean(parts, 1000),
        skipping_since = case when parts is not null then coalesce(p.skipping_since, mend.now()) end
    where (p.login, p.job) = (
        select s.login, s.job from mend._poller s
        where s.login = session_user and s.job = 'poll' and coalesce(s.skipped, parts) is not null
        for update skip locked);
end;
$$;
