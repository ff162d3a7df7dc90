-- What every unset_* function ends in. Returns whether there was such a row.
-- Not for gateways: it deletes from the table that it is given.
create or replace function mend._unset(action text, settings regclass, q mend._queue, identity jsonb, reason text)
returns boolean
language plpgsql as $$
declare
    whole constant jsonb := identity || jsonb_build_object('queue_id', q.queue_id, 'org', q.org, 'site', q.site);
    removed bigint;
begin
    perform from mend._queue where queue_id = q.queue_id for no key update;
    execute format('delete from %s s where %s', settings, mend._match_setting(whole)) using whole;
    get diagnostics removed = row_count;

    if removed > 0 then
        perform mend._refresh_queue(
            q, moves_gates => settings = any ('{mend._guard,mend._limited,mend._retry_budget}'::regclass[]));
        perform mend._log(action, q, reason, identity);
    end if;
    return removed > 0;
end;
$$;
