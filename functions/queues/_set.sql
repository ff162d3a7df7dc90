-- What every set_* function ends in: one row for the queue, org and site of `q`, and an audit entry.
create or replace function mend._set(
    action text,
    settings regclass,
    q mend._queue,
    identity jsonb,
    changes jsonb,
    reset text[],
    reason text
) returns void
language plpgsql as $$
begin
    perform from mend._queue where queue_id = q.queue_id for no key update;
    perform mend._upsert(
        settings, identity || jsonb_build_object('queue_id', q.queue_id, 'org', q.org, 'site', q.site), changes, reset);
    perform mend._refresh_queue(q, moves_gates => settings = 'mend._retry_budget'::regclass);
    perform mend._log(action, q, reason, identity || changes || jsonb_build_object('reset', reset));
end;
$$;
