-- Whether a pause of the queue covers all of this org and site.
create or replace function mend._is_paused(q mend._queue, for_org text, for_site text) returns boolean
language plpgsql stable as $$
begin
    return q.is_paused and exists (
        select from unnest(mend._enclosing(for_org, for_site)) e (scope)
        cross join lateral (select * from mend._pause s where s.queue_id = q.queue_id and s.scope = e.scope offset 0) p
        where p.paused_at is not null);
end;
$$;
