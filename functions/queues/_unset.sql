-- What every unset_* function ends in. Returns whether there was such a row.
-- Not for gateways: it deletes from the table that it is given.
create or replace function mend._unset(action text, settings regclass, q mend._queue, identity jsonb, reason text)
returns boolean
language plpgsql as $$
declare
    removed bigint;
begin
    perform from mend._queue where queue_id = q.queue_id for no key update;
    execute format('delete from %s s where s.queue_id = $1 and to_jsonb(s) @> $2', settings)
    using q.queue_id, identity || jsonb_build_object('org', q.org, 'site', q.site);
    get diagnostics removed = row_count;

    if removed > 0 then
        perform mend._refresh_queue(q);
        perform mend._log(action, q, reason, identity);
    end if;
    return removed > 0;
end;
$$;
