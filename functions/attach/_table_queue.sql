-- A table's queue, for its own login or for an admin who could become that.
create or replace function mend._table_queue(queue text, scopes text[]) returns mend._queue
language plpgsql as $$
declare
    q constant mend._queue := mend._queue_within(queue, 'worker', scopes);
begin
    if q.run_as is distinct from session_user or mend._caller() <> session_user then
        perform mend._served_queue(queue, scopes)
        where not coalesce(
            mend._covers(mend._scopes('admin'), q.org, q.site)
                and pg_has_role(mend._caller(), to_regrole(quote_ident(q.run_as)), 'member'),
            false);
    end if;
    if q.door <> 'table' then
        perform mend._require_door(q, 'table');
    end if;
    return q;
end;
$$;
