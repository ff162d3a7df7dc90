-- The trigger on an attached table. It runs as pg_mend's owner, so the application needs no grant.
--
-- It is called for every job that succeeds, so it sets up as little as it can. Once 32 rows in a row have succeeded
-- with no task to close, the rest of the statement's are only counted; the poller closes any task among them.
create or replace function mend._capture() returns trigger
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
declare
    -- Which row is the statement's last is not known to the triggers of release 0.1, which have one argument, or
    -- when it moved between partitions. Then each is taken for it.
    is_last constant boolean := tg_nargs = 1
        or current_setting('mend.last_row_' || tg_argv[0], true) in (new.ctid::text, '(4294967295,0)');
    quiet text;
begin
    if tg_argv[1] = 'done' and not is_last then
        quiet := nullif(current_setting('mend.quiet_rows_' || tg_argv[0], true), '');
        if quiet::integer >= 32 then
            quiet := set_config('mend.quiet_rows_' || tg_argv[0], (quiet::integer + 1)::text, true);
            return null;
        end if;
    end if;
    perform mend._capture_row(tg_argv[0]::bigint, tg_relid, old, new, is_last);
    return null;
end;
$$;
