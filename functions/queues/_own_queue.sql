-- The queue of this name, made if it is missing, locked, for an admin of the whole of it.
create or replace function mend._own_queue(queue text, org text, site text) returns mend._queue
language plpgsql as $$
declare
    scopes constant text[] := mend._require_scopes('admin');
    q mend._queue;
begin
    perform mend._name(coalesce(queue, ''), 'queue'), mend._alerts_queue();

    if not exists (select from mend._queue where name = queue) then
        perform mend._scope_for('admin', org, site);
        perform mend._require(queue not like 'mend.%', 'queue', queue, 'a name that does not start with "mend."');
        if queue <> btrim(queue) then
            perform mend._require(false, 'queue', queue, format('%L, with no space around it', s.name))
            from mend._queue s where s.name = btrim(queue);
            raise warning 'the name of the new queue % begins or ends with a space', quote_literal(queue);
        end if;
        insert into mend._queue (name, org, site) values (queue, org, site) on conflict do nothing;
    end if;

    -- Names are shared by all tenants, so that one is taken cannot be hidden.
    select * into q from mend._queue s where s.name = queue and mend._covers(scopes, s.org, s.site) for no key update;
    if not found then
        perform mend._forbid('admin', 'queue ' || quote_literal(queue));
    end if;
    if (coalesce(org, q.org), coalesce(site, q.site)) is distinct from (q.org, q.site) then
        perform mend._wrong_state(
            format('queue %L has org %L and site %L', queue, q.org, q.site),
            'A queue cannot move. Leave org and site out, or choose another name.');
    end if;
    return q;
end;
$$;
