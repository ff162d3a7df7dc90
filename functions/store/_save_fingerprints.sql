-- Fills in the fingerprints of up to `most` failures, and returns how many.
-- Readers work out those that are missing, so falling behind only makes them slower.
create or replace function mend._save_fingerprints(scopes text[], most integer, only_queue bigint) returns integer
language plpgsql as $$
declare
    saved integer;
begin
    with texts as materialized (
        select mend.fingerprint(u.message, u.error_type, u.code, u.http_status) as fingerprint,
            array_agg(u.place) as places
        from (
            select s.ctid as place, s.message, s.error_type, s.code, s.http_status
            from mend._failure s
            where s.fingerprint is null and coalesce(s.queue_id = only_queue, true)
                and mend._covers(scopes, s.org, s.site)
            limit most
            for no key update skip locked
        ) u
        group by u.message, u.error_type, u.code, u.http_status
    )
    update mend._failure f set fingerprint = x.fingerprint
    from (select t.fingerprint, unnest(t.places) as place from texts t) x
    where f.ctid = x.place;
    get diagnostics saved = row_count;
    return saved;
end;
$$;
