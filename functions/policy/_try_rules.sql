-- mend._classify for a caller who only asks.
create or replace function mend._try_rules(
    message text, error_type text, code text, http_status integer, queue text, org text, site text
) returns text
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
declare
    q mend._queue;
    e mend._report;
begin
    if queue is null then
        perform mend._require_scopes('viewer');
    else
        q := mend._queue_for(queue, 'viewer', org, site);
    end if;

    e.message := mend._clean_message(message);
    e.error_type := error_type::varchar(200);
    e.code := code::varchar(200);
    e.http_status := http_status;
    return mend._classify(q, e, q.org, q.site);
end;
$$;
