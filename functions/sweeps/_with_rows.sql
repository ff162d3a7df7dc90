-- Items just handed out, each with its source row as the payload.
-- The row is not stored: those who may read tasks may have no right to the source.
create or replace function mend._with_rows(run bigint, s mend._source, handed mend.claimed[]) returns setof mend.claimed
language plpgsql as $$
declare
    keys constant text[] := array(select h.key from unnest(handed) h);
    org constant text := (handed[1]).org;
    source_rows jsonb := jsonb_build_object();
    versions jsonb;
begin
    if s.attempted_at_column is not null then
        source_rows := mend._stamp(s, org, keys);
    end if;
    if not source_rows ?& keys then
        source_rows := source_rows || coalesce(mend._by_key(s, org, keys, whole_row => true), '{}');
    end if;
    if s.version_column is not null then
        versions := mend._by_key(s, org, keys, whole_row => false);
        perform mend._note_versions(run, array_agg(h.task_id), array_agg(versions ->> h.key))
        from unnest(handed) h
        where versions ? h.key;
    end if;

    return query
    select h.task_id, h.token, h.key, source_rows -> h.key, h.attempt, h.checkpoints, h.org, h.site, h.lease
    from unnest(handed) h;
end;
$$;
