-- A page of source rows, longest rested first, read with the caller's rights. In the source's own order, a budget
-- would go to the same rows in every run. They are listed once, at the start of the pass, so a run stays linear.
create or replace function mend._read_rested(
    run bigint, s mend._source, for_org text, bookmark text[], page_size integer
) returns mend._item[]
language plpgsql as $$
declare
    rows_before bigint := 0::bigint;
    page mend._item[];
    fresh jsonb;
begin
    if bookmark[1] is null then
        bookmark := null;
        loop
            page := mend._read_items(s, for_org, bookmark, 10000);
            perform mend._note_rested(run, page, rows_before);
            exit when cardinality(page) < 10000;
            bookmark := array[null, (page[10000]).key];
            rows_before := rows_before + 10000;
        end loop;
    end if;

    page := mend._next_rested(run, page_size);
    if cardinality(page) = 0 then
        return page;
    end if;
    select jsonb_object_agg(i.key, to_jsonb(i)) into fresh
    from unnest(mend._read_items(s, for_org, null, null, array(select p.key from unnest(page) p))) i;

    -- A row that has left since keeps its place in the page, with a rest that never ends.
    return array(
        select row(
            p.key, fresh -> p.key ->> 'version',
            case when fresh ? p.key then (fresh -> p.key ->> 'attempted_at')::timestamptz else 'infinity' end,
            p.sort_value
        )::mend._item
        from unnest(page) p);
end;
$$;
